about: Which credential is sent, and that a model is never asked for one.
openapi:
  openapi: 3.1.0
  paths:
    /a:
      get: {operationId: may_sign_in, security: [{}, {key: []}]}
      put: {operationId: either_way, security: [{key: [], custom: []}, {OAuth2: [read]}]}
      post:
        operationId: repeats_key
        security: [{key: []}]
        parameters: [{name: x-key, in: header, required: true}, {name: Authorization, in: header, required: true}]
      patch: {operationId: only_a_parameter, parameters: [{name: X-Key, in: header, required: true}]}
      delete: {operationId: by_certificate, security: [{certificate: []}]}
      head: {operationId: token_twice, security: [{OAuth2: []}], parameters: [{name: token, in: query, required: true}]}
    /b:
      get: {operationId: open_with_key, security: [], parameters: [{name: X-Key, in: header}, {name: Authorization, in: header}]}
      put: {operationId: other_scheme, security: [{OAuth2: []}], parameters: [{name: X-Key, in: header}]}
      post: {operationId: digest_or_key, security: [{digest: []}, {key: []}]}
  components:
    securitySchemes:
      key: {type: apiKey, in: header, name: X-Key}
      custom: {type: http, scheme: Token}
      digest: {type: http, scheme: digest}
      certificate: {type: mutualTLS}
      OAuth2: {type: oauth2, flows: {clientCredentials: {tokenUrl: /token, scopes: {read: ""}}}}
calls:
  - {tool: may_sign_in, sends: {absent_headers: [x-key]}}
  - {tool: by_certificate, sends: {line: DELETE /a}}
  - {tool: either_way, rejected: CASE_CUSTOM}
  - {tool: either_way, rejected: CASE_OAUTH2_CLIENT_ID}
  - {tool: digest_or_key, rejected: CASE_KEY}
  - {tool: only_a_parameter, rejected: CASE_KEY}
  - {tool: may_sign_in, env: &key {CASE_KEY: test-key}, sends: {headers: {x-key: test-key}}}
  - {tool: only_a_parameter, env: *key, sends: {headers: {x-key: test-key}}}
  - {tool: repeats_key, env: *key, sends: {headers: {x-key: test-key}, absent_headers: [authorization]}}
  - {tool: repeats_key, env: *key, with: {x-key: other}, rejected: is not an argument}
  - {tool: either_way, env: {CASE_KEY: test-key, CASE_CUSTOM: test-own}, sends: {headers: {x-key: test-key, authorization: Token test-own}}}
  - {tool: either_way, env: &token {CASE_KEY: test-key, CASE_OAUTH2: test-token}, sends: {headers: {authorization: Bearer test-token}, absent_headers: [x-key]}}
  - {tool: open_with_key, env: *token, with: {X-Key: colour}, sends: {headers: {x-key: colour}, absent_headers: [authorization]}}
  - {tool: other_scheme, env: *token, sends: {headers: {authorization: Bearer test-token}, absent_headers: [x-key]}}
  - {tool: open_with_key, env: {CASE_AUTHORIZATION: Own test-value}, sends: {headers: {authorization: Own test-value}}}
  - {tool: token_twice, env: *token, sends: {line: HEAD /a}}
