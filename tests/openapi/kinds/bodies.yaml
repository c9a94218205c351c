about: Each kind of body, and the choice among several.
openapi:
  openapi: 3.1.0
  paths:
    /form:
      post:
        operationId: nested_form
        requestBody:
          content:
            application/x-www-form-urlencoded:
              schema: {properties: {lines: {type: array}, ids: {type: array}, place: {type: object}, flat: {type: object}, "a[b]": {type: string}}}
              encoding: {lines: {style: deepObject, explode: true}, ids: {explode: false}, flat: {style: form}}
    /upload:
      post:
        operationId: upload
        requestBody:
          content:
            application/json: {schema: {$ref: "#/components/schemas/Upload"}}
            multipart/form-data:
              schema: {$ref: "#/components/schemas/Upload"}
              encoding: {logo: {contentType: "image/*, image/png"}, list: {contentType: application/json}}
    /upload/{logo}:
      post:
        operationId: upload_whole
        requestBody: {content: {multipart/form-data: {schema: {$ref: "#/components/schemas/Upload"}}}}
    /bytes:
      put: {operationId: put_bytes, requestBody: {content: {application/octet-stream: {}}}}
      post: {operationId: put_image, requestBody: {content: {image/png: {}, image/jpeg: {}}}}
      patch: {operationId: put_anything, requestBody: {content: {"*/*": {schema: {type: string, format: binary}}}}}
    /wild:
      post: {operationId: wild, requestBody: {content: {"*/*": {schema: {properties: {a: {type: integer}}}}}}}
      put: {operationId: wild_json, requestBody: {content: {application/xml: {}, application/*+json: {schema: {type: array}}}}}
      patch:
        operationId: patch_either
        requestBody: {content: {application/json-patch+json: {schema: {type: object}}, application/merge-patch+json: {schema: {type: object}}}}
    /xml:
      post: {operationId: put_xml, requestBody: {content: {application/xml: {schema: {$ref: "#/components/schemas/Pet"}}}}}
      put: {operationId: put_text, requestBody: {content: {text/plain: {schema: {type: string}}}}}
    /optional:
      get:
        operationId: optional_body
        requestBody: {content: {application/json: {schema: {required: [a], properties: {a: {type: string}, "@b": {type: string}}}}}}
      post:
        operationId: empty_body
        requestBody: {content: {application/x-www-form-urlencoded: {schema: {type: object, additionalProperties: false, properties: {}}}}}
      put:
        operationId: open_body
        parameters: [{name: q, in: query, schema: {type: string}}]
        requestBody: {content: {application/json: {schema: {properties: {a: {type: string}}, additionalProperties: {type: integer}}}}}
    /pets:
      post: {operationId: any_pet, requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Pet"}}}}}
      put: {operationId: one_cat, requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Cat"}}}}}
      patch:
        operationId: either_field
        requestBody:
          content: {application/json: {schema: {properties: {a: {}, b: {}}, oneOf: [{required: [a]}, {required: [b]}]}}}
  components:
    schemas:
      Upload:
        properties:
          files: {type: array, items: {type: string, contentMediaType: application/octet-stream, maxLength: 4}}
          logo: {type: string, format: binary}
          about: {type: object}
          list: {type: array}
          note: {type: string}
      Pet: {required: [kind], properties: {kind: {type: string}}, discriminator: {propertyName: kind}}
      Cat: {allOf: [{$ref: "#/components/schemas/Pet"}, {required: [lives], properties: {lives: {type: integer}}}]}
      Dog: {allOf: [{$ref: "#/components/schemas/Pet"}, {properties: {bark: {type: boolean}}}]}
calls:
  - tool: nested_form
    with: {lines: [{price: p, n_of: 2}], ids: [1, 2], place: {city: X}, flat: {k: v}, a_b: c}
    sends: {form: [["lines[0][price]", p], ["lines[0][n_of]", "2"], [ids, "1,2"], [place, '{"city":"X"}'], [k, v], ["a[b]", c]]}
  - tool: upload
    with: {files: ["data:text/csv;name=a.csv,1%2C2", plain], logo: pixels, about: {a: 1}, list: [1, 2], note: "data:,kept"}
    sends:
      parts:
        - [files, a.csv, text/csv, "1,2"]
        - [files, files, application/octet-stream, plain]
        - [logo, logo.png, image/png, pixels]
        - [about, "", application/json, '{"a":1}']
        - [list, "", application/json, "[1,2]"]
        - [note, "", "", "data:,kept"]
  - {tool: upload_whole, with: {logo: a, body: {logo: "data:image/gif;base64,R0lG"}}, sends: {parts: [[logo, logo.gif, image/gif, GIF]]}}
  - {tool: put_bytes, with: {body: "data:image/png;base64,UE5H"}, sends: {text: PNG, headers: {content-type: application/octet-stream}}}
  - {tool: put_image, with: {body: "data:image/jpeg;base64,SlBH"}, sends: {text: JPG, headers: {content-type: image/jpeg}}}
  - {tool: put_anything, with: {body: words}, sends: {text: words, headers: {content-type: application/octet-stream}}}
  - {tool: wild, with: {a: 1}, sends: {json: {a: 1}, headers: {content-type: application/json}}}
  - {tool: wild_json, with: {body: [1]}, sends: {json: [1], headers: {content-type: application/json}}}
  - {tool: patch_either, with: {body: {a: null}}, sends: {json: {a: null}, headers: {content-type: application/merge-patch+json}}}
  - {tool: put_xml, with: {body: <Pet/>}, sends: {text: <Pet/>, headers: {content-type: application/xml}}}
  - {tool: put_text, with: {body: "data:,é"}, sends: {text: "data:,é", headers: {content-type: text/plain; charset=utf-8}}}
  - {tool: optional_body, sends: {line: GET /optional, no_body: true, absent_headers: [content-type]}}
  - {tool: optional_body, with: {b: null}, sends: {no_body: true}}
  - {tool: optional_body, with: {a: x, b: z}, sends: {line: GET /optional, json: {a: x, "@b": z}}}
  - {tool: optional_body, with: {b: z}, rejected: "`a` is required"}
  - {tool: empty_body, sends: {no_body: true}}
  - {tool: open_body, with: {q: x, a: b, other: 1}, sends: {line: "PUT /optional?q=x", json: {a: b, other: 1}}}
  - {tool: open_body, with: {other: word}, rejected: "`other`"}
  - {tool: any_pet, with: {kind: Dog, bark: true}, sends: {json: {kind: Dog, bark: true}}}
  - {tool: one_cat, with: {kind: Cat, lives: 9, bark: true}, rejected: "`bark` is not an argument"}
  - {tool: either_field, with: {b: 1}, sends: {json: {b: 1}}}
