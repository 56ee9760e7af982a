# A definition with every feature that a correct server can have.
mockVersion: 1
name: shop
instructions: Ask for a price.
pageSize: 2
tools:
  - name: price
    description: The price of an item.
    annotations: {readOnlyHint: true, openWorldHint: false}
    inputSchema:
      type: object
      properties:
        item: {type: string}
        aisle: {type: integer, x-mcp-header: Aisle}
        region: {type: string, x-mcp-header: Region}
      required: [item]
      additionalProperties: false
    outputSchema:
      type: object
      properties: {cents: {type: integer}}
      required: [cents]
  - name: restock
    description: Takes a moment.
    annotations: {readOnlyHint: true, openWorldHint: false}
    inputSchema: {type: object}
  - name: jingle
    description: Every kind of content.
    annotations: {readOnlyHint: true, openWorldHint: false}
    inputSchema: {type: object}
  - name: aisles
    description: A structured result that is no object.
    annotations: {readOnlyHint: true, openWorldHint: false}
    inputSchema: {type: object}
    outputSchema: {type: array, items: {type: integer}}
responses:
  - {tool: price, structured: {cents: 100}}
  - {tool: price, args: {item: tea}, result: {cents: 250}}
  - {tool: restock, text: done, delayMs: 60, progress: 3}
  - {tool: aisles, structured: [1, 2]}
  - tool: jingle
    content:
      - {type: audio, data: AAAA, mimeType: audio/wav}
      - {type: resource_link, uri: "shop://hours", name: hours}
      - {type: resource, resource: {uri: "shop://hours", mimeType: text/plain, text: 9-5}}
resources:
  - {uri: "shop://hours", name: hours, mimeType: text/plain, text: 9-5}
  - {uri: "shop://logo", name: logo, mimeType: image/png, blob: AAAA}
resourceTemplates:
  - uriTemplate: "shop://items/{item}"
    name: item
    text: About {{item}}.
    completions: {item: [tea, toast, milk]}
prompts:
  - name: greet
    arguments: [{name: who, required: true}]
    text: Welcome, {{who}}.
    completions: {who: [Ada, Alan, Grace]}
