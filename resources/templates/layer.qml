{% macro options(values) %}
<Option type="Map">{% for name, value in values.items() %}<Option type="QString" name="{{ name }}" value="{{ value }}"/>{% endfor %}</Option>
{% endmacro %}
{% macro defined(expressions) %}
<data_defined_properties><Option type="Map"><Option type="Map" name="properties">{% for name, expression in expressions.items() %}<Option type="Map" name="{{ name }}">
  <Option type="bool" name="active" value="true"/><Option type="int" name="type" value="3"/><Option type="QString" name="expression" value="{{ expression }}"/>
</Option>{% endfor %}</Option></Option></data_defined_properties>
{% endmacro %}
{% macro marker(name, shade, size=none) %}
<symbol type="marker" name="{{ name }}" alpha="1">
  {% for outline, thickness in [("#ffffff", 0.8), ("#111111", 0.15)] %}
  <layer class="SimpleMarker" enabled="1">
    {{ options({"name": shade.marker, "color": shade.colour, "outline_color": outline, "outline_width": thickness, "size": 3.4 if size else 2.4}) }}
    {{ defined({"size": size, "outlineWidth": "%s * %s / 4" | format(thickness, size)}) if size }}
  </layer>
  {% endfor %}
</symbol>
{% endmacro %}
{# A district's width on the page in millimetres. Edges and marks shrink with it, so that they never hide the map. #}
{% set width = 'coalesce(sqrt("total_ha") * 100000 / @map_scale, 99)' %}
<!DOCTYPE qgis>
<qgis version="3.22.0" styleCategories="Symbology|Labeling|Fields|Forms|Rendering" labelsEnabled="{{ 1 if label else 0 }}">
  {% if shades %}
  <renderer-v2 type="RuleRenderer">
    <rules key="root">
      {% for shade in shades %}
      <rule key="rule{{ loop.index0 }}" symbol="{{ loop.index0 }}" label="{{ shade.label }}" filter="{{ shade.expression }}"/>
      {% endfor %}
    </rules>
    <symbols>
      {% for shade in shades %}
      {% if kind == "points" %}
      {{ marker(loop.index0, shade) }}
      {% else %}
      <symbol type="fill" name="{{ loop.index0 }}" alpha="1">
        {% for colour, most in [("#ffffff", 0.6), ("#111111", 0.25)] if kind == "districts" %}
        <layer class="SimpleLine" enabled="1" locked="1">
          {{ options({"line_color": colour, "line_width": most}) }}
          {{ defined({"outlineWidth": "%s * min(1, %s / 20)" | format(most, width)}) }}
        </layer>
        {% else %}
        <layer class="SimpleLine" enabled="1">{{ options({"line_color": shade.colour, "line_width": 0.4}) }}</layer>
        {% endfor %}
        {% if kind == "districts" and shade.marker %}
        <layer class="CentroidFill" enabled="1">
          {{ options({"point_on_surface": 1, "point_on_all_parts": 0}) }}
          {{ marker("@%d@2" | format(loop.index0), shade, "min(4, %s / 4)" | format(width)) }}
        </layer>
        {% endif %}
      </symbol>
      {% endif %}
      {% endfor %}
    </symbols>
  </renderer-v2>
  {% endif %}
  {% if label %}
  {# A score is never rounded up to the pass mark. #}
  {% set cent = '100 * "%s"' | format(score) %}
  {% set rounded = "if(round(%s) IN (%d, 100) AND %s < round(%s) - 1e-7, floor(10 * %s) / 10, round(%s))" | format(cent, (100 * pass_mark) | round, cent, cent, cent, cent) %}
  <labeling type="simple">
    <settings>
      <text-style fieldName="concat({{ label }}, char(10) || {{ rounded }} || '%')" isExpression="1" fontSize="9" fontWeight="63" textColor="17,17,17,255" allowHtml="0">
        <text-buffer bufferDraw="1" bufferSize="0.8" bufferSizeUnits="MM" bufferColor="255,255,255,255" bufferOpacity="1" bufferJoinStyle="128"/>
      </text-style>
      <text-format multilineAlign="1"/>
      <placement placement="1" centroidInside="1" centroidWhole="1" quadOffset="7" yOffset="2.6" offsetUnits="MM"/>
      <rendering drawLabels="1" minFeatureSize="14" obstacle="0"/>
    </settings>
  </labeling>
  {% endif %}
  <fieldConfiguration>
    {% for field in decimals %}
    <field name="{{ field }}">
      <editWidget type="Range">
        <config><Option type="Map"><Option type="int" name="Precision" value="3"/></Option></config>
      </editWidget>
    </field>
    {% endfor %}
  </fieldConfiguration>
  <aliases>
    {% for field, name in aliases.items() %}
    <alias field="{{ field }}" name="{{ name }}"/>
    {% endfor %}
  </aliases>
</qgis>
