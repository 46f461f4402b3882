<!DOCTYPE qgis>
<qgis version="3.22.0" styleCategories="Symbology|Fields|Forms|LayerConfiguration">
{% include "points_style.xml" %}
</qgis>
