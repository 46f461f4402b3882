<!DOCTYPE qgis>
<qgis version="3.22.0" styleCategories="Symbology">
  <pipe>
    <rasterrenderer type="paletted" band="1" opacity="1" alphaBand="-1">
      <colorPalette>
        <paletteEntry value="1" color="#e8e8e8" alpha="255" label="agrees"/>
        <paletteEntry value="2" color="#a63d00" alpha="255" label="disagrees"/>
      </colorPalette>
    </rasterrenderer>
  </pipe>
</qgis>