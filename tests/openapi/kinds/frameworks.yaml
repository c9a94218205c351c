about: OData literals, resource names, partial updates, untyped values and uploads, as frameworks declare them.
openapi:
  openapi: 3.0.3
  paths:
    "/Rooms(wing='{wing}',floor={floor})/it's/{note}": {get: {operationId: odata_key}}
    "/Files/byPath(path='/sites/{site}')": {get: {operationId: odata_function}}
    "/Rooms?$filter=name eq '{name}'&$top={top}": {get: {operationId: odata_filter}}
    /v1/{name}:
      delete:
        operationId: delete_book
        parameters: [{name: name, in: path, schema: {type: string, pattern: "shelves/[^/]+/books/[^/]+"}}]
      get:
        operationId: get_project
        parameters: [{name: name, in: path, schema: {type: string, pattern: "^[a-z/]+$"}}]
    /boats:
      get:
        operationId: untyped_query
        parameters:
          - {name: page, in: query, schema: {default: 1, allOf: [{$ref: "#/components/schemas/Object"}]}}
          - {name: sort, in: query, example: name, schema: {type: object}}
          - {name: filter, in: query, schema: {type: object, example: {a: 1}}}
          - {name: size, in: query, schema: {enum: ["", S]}}
          - {name: X-Tags, in: header, schema: {type: array}}
      delete:
        operationId: delete_boats
        parameters: [{name: ids, in: query, schema: {type: array}}]
      patch: {operationId: patch_named, requestBody: &boat {content: {application/json: {schema: {$ref: "#/components/schemas/Boat"}}}}}
      post: {operationId: post_unmarked, requestBody: *boat}
    /boats/name:
      patch:
        operationId: patch_inline
        requestBody: {content: {application/json: {schema: {required: [name], properties: {name: {type: string}, note: {type: string}}}}}}
      put: {operationId: put_latin1, requestBody: {content: {text/plain; charset=ISO-8859-1: {schema: {type: string}}}}}
    /permits:
      post:
        operationId: json_or_upload
        requestBody:
          content:
            application/json: &permit {schema: {properties: {title: {type: string, nullable: true}, scan: {type: string, format: uri, maxLength: 10}}}}
            multipart/form-data: *permit
      put: {operationId: json_only, requestBody: {content: {application/json: *permit}}}
  components:
    schemas:
      Object: {type: object, properties: {}}
      Port: {required: [city], properties: {city: {type: string}, berth: {type: integer}}}
      Boat:
        required: [name, version]
        properties:
          name: {type: string}
          version: {type: integer, readOnly: true}
          home: {$ref: "#/components/schemas/Port"}
          stops: {type: array, items: {$ref: "#/components/schemas/Port"}}
calls:
  - {tool: odata_key, with: {wing: "a'b''", floor: "'", note: "'"}, sends: {line: "GET /Rooms(wing='a%27%27b%27%27%27%27',floor=%27)/it's/%27"}}
  - {tool: odata_function, with: {site: "O'Hare"}, sends: {line: "GET /Files/byPath(path='/sites/O%27%27Hare')"}}
  - {tool: odata_filter, with: {name: "a'&b", top: 2}, sends: {path: /Rooms, query: [[$filter, "name eq 'a''&b'"], [$top, "2"]]}}
  - {tool: delete_book, with: {name: "shelves/a b/books/1?"}, sends: {line: DELETE /v1/shelves/a%20b/books/1%3F}}
  - {tool: delete_book, with: {name: shelves/a}, rejected: "`name`"}
  - {tool: delete_book, with: {name: shelves/a/books/..}, rejected: "`name` must not contain"}
  - {tool: get_project, with: {name: group/project}, sends: {line: GET /v1/group%2Fproject}}
  - {tool: untyped_query, with: {page: 2, sort: age, size: ""}, sends: {line: "GET /boats?page=2&sort=age&size="}}
  - {tool: untyped_query, with: {filter: 2}, rejected: "`filter`"}
  - {tool: untyped_query, with: {size: M}, rejected: "`size`"}
  - {tool: untyped_query, with: {X-Tags: ["a,b"]}, rejected: must not contain their delimiter}
  - {tool: delete_boats, with: {ids: []}, rejected: "`ids` is empty"}
  - {tool: delete_boats, with: {ids: [1]}, sends: {line: "DELETE /boats?ids=1"}}
  - {tool: patch_named, with: {home: {berth: 2}, version: 3}, sends: {json: {home: {berth: 2}, version: 3}}}
  - {tool: patch_named, with: {stops: [{berth: 2}]}, rejected: city}
  - {tool: patch_inline, with: {note: a}, rejected: "`name`"}
  - {tool: post_unmarked, sends: {line: POST /boats, no_body: true}}
  - {tool: post_unmarked, with: {name: a, home: {berth: 2}}, rejected: city}
  - {tool: post_unmarked, with: {home: {city: a}}, rejected: "`name`"}
  - {tool: put_latin1, with: {body: é}, sends: {text: é, headers: {content-type: text/plain; charset=utf-8}}}
  - {tool: json_or_upload, with: {title: null, scan: "http://a.b"}, sends: {json: {title: null, scan: "http://a.b"}}}
  - {tool: json_or_upload, with: {title: a, scan: "data:text/plain;name=a.txt,low"}, sends: {parts: [[title, "", "", a], [scan, a.txt, text/plain, low]]}}
  - {tool: json_or_upload, with: {title: null, scan: "data:,low"}, rejected: "`title` is null"}
  - {tool: json_only, with: {scan: "data:,low"}, sends: {json: {scan: "data:,low"}}}
