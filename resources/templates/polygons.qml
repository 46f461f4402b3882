<!DOCTYPE qgis>
<qgis version="3.22.0" styleCategories="Symbology">
  <renderer-v2 type="categorizedSymbol" attr="class">
    <categories>{% for name in classes if name %}<category symbol="{{ loop.index0 }}" value="{{ name }}" label="{{ name }}" render="true"/>{% endfor %}</categories>
    <symbols>
      {% for name, colour in classes.items() if name %}
      <symbol type="fill" name="{{ loop.index0 }}" alpha="1">
        <layer class="SimpleFill" enabled="1">
          <Option type="Map"><Option type="QString" name="color" value="{{ colour }}"/><Option type="QString" name="outline_style" value="no"/></Option>
        </layer>
      </symbol>
      {% endfor %}
    </symbols>
  </renderer-v2>
</qgis>
