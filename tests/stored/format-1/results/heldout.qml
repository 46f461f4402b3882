<!DOCTYPE qgis>
<qgis version="3.22.0" styleCategories="Symbology">
  <pipe>
    <rasterrenderer type="paletted" band="1" opacity="1" alphaBand="-1">
      <colorPalette>
        <paletteEntry value="1" color="#d1451b" alpha="255" label="building"/>
        <paletteEntry value="2" color="#0e3f26" alpha="255" label="tree"/>
        <paletteEntry value="3" color="#f7d518" alpha="255" label="crop"/>
      </colorPalette>
    </rasterrenderer>
  </pipe>
</qgis>