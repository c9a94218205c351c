about: Accepted, required and file fields of a body.
openapi:
  openapi: 3.1.0
  paths:
    /parts:
      post:
        operationId: untyped_parts
        requestBody:
          content:
            multipart/form-data:
              schema:
                properties:
                  avatar: {}
                  profile: {}
                  scans: {type: array, items: {}}
                  shots: {type: array, items: {}}
                  page: {type: string, contentMediaType: text/html, maxLength: 4}
              encoding: {shots: {contentType: image/png}}
      put:
        operationId: named_files
        requestBody:
          content:
            multipart/form-data:
              schema: {properties: {note: {type: string}}, additionalProperties: {type: string, format: binary}}
      patch: {operationId: any_parts, requestBody: {content: {multipart/form-data: {schema: {type: object}}}}}
    /payments:
      post:
        operationId: pay
        requestBody:
          required: true
          content:
            application/json:
              schema:
                properties:
                  kind: {type: string}
                  lost: {$ref: "#/components/schemas/Gone"}
                  code: {allOf: [{type: string, pattern: ^a}, {pattern: z$}]}
                  page: {type: string, contentMediaType: text/html, maxLength: 3}
                allOf:
                  - if: {properties: {kind: {const: card}}}
                    then: {required: [number], properties: {number: {type: string}}}
                    else: {if: {}, then: {properties: {iban: {type: string}}}}
                dependentSchemas: {kind: {properties: {memo: {type: string}}}}
    /blank:
      post: {operationId: blank, requestBody: {required: true, content: {application/json: {schema: {type: object}}}}}
      put:
        operationId: nothing_to_write
        requestBody: {required: true, content: {application/json: {schema: {properties: {id: {readOnly: true}}}}}}
      patch:
        operationId: not_blank
        requestBody: {required: true, content: {application/json: {schema: {type: object, minProperties: 1}}}}
    /staff/{id}:
      put:
        operationId: change_staff
        requestBody:
          required: true
          content:
            application/json:
              schema:
                required: [id, version]
                properties:
                  id: {type: string, readOnly: true}
                  version: {type: string, readOnly: true}
                  created: {type: string, readOnly: true}
                  home:
                    allOf:
                      - properties: {id: {type: string, readOnly: true}}
                      - oneOf: [{required: [id, a], properties: {a: {}}}, {required: [id, b], properties: {b: {}}}]
                  desk:
                    required: [id]
                    oneOf: [{properties: {id: {readOnly: true}, a: {}}}, {properties: {id: {readOnly: true}, b: {}}}]
calls:
  - tool: untyped_parts
    with: {avatar: "data:image/gif;base64,R0lG", profile: "data: a, b", scans: ["data:text/plain,hi"], shots: [pixels], page: "data:,<p>"}
    sends:
      parts:
        - [avatar, avatar.gif, image/gif, GIF]
        - [profile, "", "", "data: a, b"]
        - [scans, scans.txt, text/plain, hi]
        - [shots, shots.png, image/png, pixels]
        - [page, page.html, text/html, <p>]
  - tool: named_files
    with: {note: "data:,kept", extra: "data:text/plain,hi"}
    sends: {parts: [[note, "", "", "data:,kept"], [extra, extra.txt, text/plain, hi]]}
  - {tool: any_parts, with: {body: {a: text, b: "data:text/plain,hi"}}, sends: {parts: [[a, "", "", text], [b, b.txt, text/plain, hi]]}}
  - {tool: pay, with: &all {kind: card, number: "4", iban: x, memo: m, lost: [1], code: az}, sends: {json: *all}}
  - {tool: pay, with: {kind: cash}, sends: {json: {kind: cash}}}
  - {tool: pay, with: {code: ab}, rejected: "`code`"}
  - {tool: pay, with: {page: long}, rejected: "`page`"}
  - {tool: blank, sends: {json: {}}}
  - {tool: blank, with: {body: {a: 1}}, sends: {json: {a: 1}}}
  - {tool: nothing_to_write, sends: {json: {}}}
  - {tool: not_blank, rejected: "`body`"}
  - {tool: change_staff, with: {id: a, version: v}, sends: {line: PUT /staff/a, json: {version: v}}}
  - {tool: change_staff, with: {id: a, home: {a: 1}, desk: {b: 1}}, sends: {json: {home: {a: 1}, desk: {b: 1}}}}
  - {tool: change_staff, with: {id: a, home: {}}, rejected: "`home"}
  - {tool: change_staff, with: {id: a, created: now}, rejected: "`created` is not an argument"}
