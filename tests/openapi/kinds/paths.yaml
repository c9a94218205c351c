about: Paths and parameters as real documents write them.
openapi:
  openapi: 3.0.3
  paths:
    "/files/{id}#share": {put: {operationId: share_file}}
    "/replies?beta=true&mode=a": {get: {operationId: beta, parameters: [{name: mode, in: query, schema: {type: string}}]}}
    "/find?q={term}": {get: {operationId: find, parameters: [{name: term, in: path, required: true, schema: {type: string}}]}}
    "/pages{?from,to}": {get: {operationId: pages}}
    "/users/:name/{UserID}":
      get:
        operationId: routed
        parameters:
          - {name: name, in: path, schema: {type: string, pattern: '^U[0-9]+$'}}
          - {name: user_id, in: path, schema: {type: integer}}
          - {name: unused, in: path, required: true, schema: {type: string}}
    "/misplaced/{id}": {get: {operationId: misplaced, parameters: [{name: id, in: query, required: true, type: integer}]}}
    "/twice/{id}/{id}.{kind:[a-z]{2}}": {get: {operationId: twice}}
    "/objects/{key+}": {get: {operationId: object}}
    "/contents/{path}": {get: {operationId: contents, parameters: [{name: path, in: path, x-multi-segment: true}]}}
    "/日本 語/{名前}": {get: {operationId: spelled}}
    "/reserved/{id}:get": {get: {operationId: reserved_path, parameters: [{name: id, in: path, allowReserved: true}]}}
    "/alike/{userId}/{user_id}": {get: {operationId: alike, parameters: [{name: user_id, in: path}]}}
    /cookies: {get: {operationId: both_cookies, parameters: [{name: c, in: cookie}, {name: Cookie, in: header}]}}
    /named:
      post:
        operationId: named
        parameters:
          - {name: "Start<", in: query, schema: {type: string}}
          - {name: Start, in: query, schema: {type: string}}
          - {name: body, in: query, schema: {type: string}}
          - {name: v, in: query, schema: {type: string}}
          - {name: v, in: cookie, schema: {type: string}}
          - {name: Accept, in: header, required: true, schema: {type: string}}
          - {name: content-type, in: header, required: true, schema: {type: string}}
          - {name: "", in: query}
        requestBody: {content: {application/json: {schema: {type: array}}}}
        responses: {"200": {content: {text/csv: {}, application/vnd.x+json: {}}}}
calls:
  - {tool: share_file, with: {id: 7}, sends: {line: PUT /files/7, headers: {accept: "application/json"}}}
  - {tool: beta, sends: {line: "GET /replies?beta=true&mode=a"}}
  - {tool: beta, with: {mode: b}, sends: {line: "GET /replies?beta=true&mode=b"}}
  - {tool: find, with: {term: "a&b"}, sends: {line: "GET /find?q=a%26b"}}
  - {tool: pages, with: {to: 3}, sends: {line: "GET /pages?to=3", headers: {accept: "*/*"}}}
  - {tool: routed, with: {name: ann, user_id: 4}, sends: {line: GET /users/ann/4}}
  - {tool: misplaced, with: {id: 4}, sends: {line: GET /misplaced/4}}
  - {tool: twice, with: {id: a, kind: md}, sends: {line: GET /twice/a/a.md}}
  - {tool: object, with: {key: a/b c}, sends: {line: GET /objects/a/b%20c}}
  - {tool: contents, with: {path: a/../b}, rejected: "`path` must not contain"}
  - {tool: contents, with: {path: a/b%20c}, sends: {line: GET /contents/a/b%2520c}}
  - {tool: reserved_path, with: {id: "p/a:b@c/x%20y?#"}, sends: {line: "GET /reserved/p/a:b@c/x%20y%3F%23:get"}}
  - {tool: reserved_path, with: {id: a/%2e%2E/b}, rejected: "`id` must not contain"}
  - {tool: reserved_path, with: {id: a%2F..%2Fb}, rejected: "`id` must not contain"}
  - {tool: alike, with: {userId: a, user_id: b}, sends: {line: GET /alike/a/b}}
  - {tool: both_cookies, with: {c: a, Cookie: d=b}, sends: {headers: {cookie: c=a; d=b}}}
  - {tool: spelled, with: {argument: a}, sends: {line: GET /%E6%97%A5%E6%9C%AC%20%E8%AA%9E/a}}
  - tool: named
    with: {Start: a, Start_2: b, body_query: c, v_query: d, v_cookie: e, body: [1]}
    sends:
      line: POST /named?Start%3C=b&Start=a&body=c&v=d
      headers: {cookie: v=e, content-type: application/json, accept: "application/vnd.x+json"}
      json: [1]
