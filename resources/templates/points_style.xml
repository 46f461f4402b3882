{# Only widgets that both QField and Mergin Maps have. Nothing here shows the map's own class. #}
{% set titles = {
  "point": "Point", "chip": "The spot, from above", "observed": "What is at the crosshair?", "cant_tell": "Can't tell",
  "unreached": "Could not reach", "changed": "Changed since the image", "edge": "On an edge",
  "photo": "Photo", "note": "Note", "who": "Who", "answered_at": "When",
} %}
{% set done = '"observed" IS NOT NULL OR "cant_tell" OR "unreached" OR "changed"' %}
{% macro widget(field, kind) %}
<field name="{{ field }}"><editWidget type="{{ kind }}"><config><Option type="Map">{{ caller() }}</Option></config></editWidget></field>
{% endmacro %}
<renderer-v2 type="RuleRenderer">
  <rules key="root">
    <rule key="done" symbol="0" label="answered" filter="{{ done }}"/>
    <rule key="open" symbol="1" label="to do" filter="ELSE"/>
  </rules>
  <symbols>
    {% for colour in ["#2f7fe0", "#ffd400"] %}
    <symbol type="marker" name="{{ loop.index0 }}" alpha="1">
      {% for stroke, width in [("#000000", 1.0), (colour, 0.6)] %}
      <layer class="SimpleMarker" enabled="1">
        <Option type="Map">
          <Option type="QString" name="name" value="circle"/>
          <Option type="QString" name="color" value="0,0,0,0"/>
          <Option type="QString" name="outline_color" value="{{ stroke }}"/>
          <Option type="QString" name="outline_width" value="{{ width }}"/>
          <Option type="QString" name="size" value="{{ 4 if person else 3 }}"/>
        </Option>
      </layer>
      {% endfor %}
    </symbol>
    {% endfor %}
  </symbols>
</renderer-v2>
{% if person %}
<labeling type="simple">
  <settings>
    <text-style fieldName="number" fontSize="10" textColor="0,0,0,255"><text-buffer bufferDraw="1" bufferSize="0.8" bufferColor="255,255,255,255"/></text-style>
    <placement placement="0" dist="2.5"/>
  </settings>
</labeling>
{% endif %}
<fieldConfiguration>
  {% call widget("observed", "ValueMap") %}
  <Option type="List" name="map">
    <Option type="Map"><Option type="QString" name="(no answer)" value="{2839923C-8B7D-419E-B84B-CA2FE9B80EC7}"/></Option>
    {% for land in classes %}
    <Option type="Map"><Option type="QString" name="{{ land.name }}{{ ': ' ~ land.definition if land.definition }}" value="{{ land.code }}"/></Option>
    {% endfor %}
  </Option>
  {% endcall %}
  {% for field in ["cant_tell", "unreached", "changed", "edge"] %}{% call widget(field, "CheckBox") %}{% endcall %}{% endfor %}
  {% for field in ["chip", "photo"] if field in fields %}{% call widget(field, "ExternalResource") %}
  <Option type="int" name="DocumentViewer" value="1"/><Option type="int" name="RelativeStorage" value="1"/>
  <Option type="int" name="DocumentViewerWidth" value="{{ 320 if field == 'chip' else 160 }}"/><Option type="int" name="DocumentViewerHeight" value="{{ 320 if field == 'chip' else 120 }}"/>
  <Option type="bool" name="FileWidget" value="{{ 'false' if field == 'chip' else 'true' }}"/><Option type="bool" name="FileWidgetButton" value="true"/>
  {% endcall %}{% endfor %}
  {% call widget("note", "TextEdit") %}<Option type="bool" name="IsMultiline" value="true"/>{% endcall %}
  {% for field in ["point", "who", "answered_at"] %}{% call widget(field, "TextEdit") %}{% endcall %}{% endfor %}
  {% for field in ["uuid", "stratum", "merged"] if field in fields %}{% call widget(field, "Hidden") %}{% endcall %}{% endfor %}
</fieldConfiguration>
<aliases>
  {% for field, title in titles.items() if field in fields %}<alias field="{{ field }}" name="{{ title }}"/>{% endfor %}
</aliases>
<defaults>
  <default field="answered_at" expression="format_date(now(), 'yyyy-MM-dd HH:mm:ss')" applyOnUpdate="1"/>
</defaults>
<editable>
  {% for field in ["point", "chip", "answered_at", "uuid", "number", "stratum", "site", "purpose"] if field in fields %}<field name="{{ field }}" editable="0"/>{% endfor %}
</editable>
<editorlayout>tablayout</editorlayout>
<attributeEditorForm>
  {% for field in titles if field in fields %}<attributeEditorField name="{{ field }}" index="{{ fields.index(field) + 1 }}" showLabel="1"/>{% endfor %}
</attributeEditorForm>
<previewExpression>"point"</previewExpression>
