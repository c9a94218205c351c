about: Every style, exploded and not, for a scalar, a list and an object.
openapi:
  openapi: 3.2.0
  paths:
    /simple/{c}/{e}:
      get:
        operationId: simple
        parameters: [{name: c, in: path, schema: {}}, {name: e, in: path, explode: true, schema: {}}]
    /label/x{c}/x{e}:
      get:
        operationId: label
        parameters: [{name: c, in: path, style: label, schema: {}}, {name: e, in: path, style: label, explode: true, schema: {}}]
    /matrix/x{c}/x{e}:
      get:
        operationId: matrix
        parameters: [{name: c, in: path, style: matrix, schema: {}}, {name: e, in: path, style: matrix, explode: true, schema: {}}]
    /dotted/{c}:
      get: {operationId: dotted, parameters: [{name: c, in: path, style: label, schema: {type: string}}]}
    /q:
      get:
        operationId: query_styles
        parameters:
          - {name: c, in: query, explode: false, schema: {}}
          - {name: e, in: query, schema: {}}
          - {name: s, in: query, style: spaceDelimited, schema: {}}
          - {name: p, in: query, style: pipeDelimited, schema: {}}
          - {name: pe, in: query, style: pipeDelimited, explode: true, schema: {}}
          - {name: d, in: query, style: deepObject, schema: {}}
          - {name: r, in: query, allowReserved: true, schema: {type: string}}
          - {name: j, in: query, content: {application/json: {schema: {}}}}
          - {name: t, in: query, content: {text/plain: {schema: {type: string}}}}
    /h:
      get:
        operationId: header_styles
        parameters:
          - {name: C, in: header, schema: {}}
          - {name: E, in: header, explode: true, schema: {}}
          - {name: J, in: header, content: {application/json: {schema: {type: object}}}}
          - {name: kc, in: cookie, explode: false, schema: {}}
          - {name: ke, in: cookie, schema: {}}
    /whole:
      get:
        operationId: whole_form
        parameters: [{name: all, in: querystring, content: {application/x-www-form-urlencoded: {schema: {type: object}}}}]
      query:
        operationId: whole_json
        parameters: [{name: all, in: querystring, content: {application/json: {schema: {type: object}}}}]
        requestBody: {content: {application/json: {schema: {properties: {term: {type: string}}}}}}
      additionalOperations:
        COPY: {operationId: copy_whole}
calls:
  - {tool: simple, with: {c: a b, e: 5}, sends: {line: GET /simple/a%20b/5}}
  - {tool: simple, with: {c: [a, "b,c"], e: [a, b]}, sends: {line: "GET /simple/a,b%2Cc/a,b"}}
  - {tool: simple, with: {c: {R: 1, G: 2}, e: {R: 1, G: 2}}, sends: {line: "GET /simple/R,1,G,2/R=1,G=2"}}
  - {tool: simple, with: {c: "", e: a}, rejected: "`c` is a path parameter"}
  - {tool: simple, with: {c: a, e: []}, rejected: "`e` is a path parameter"}
  - {tool: label, with: {c: a, e: b}, sends: {line: GET /label/x.a/x.b}}
  - {tool: label, with: {c: [a, b], e: [a, b]}, sends: {line: "GET /label/x.a,b/x.a.b"}}
  - {tool: label, with: {c: {R: 1, G: 2}, e: {R: 1, G: 2}}, sends: {line: "GET /label/x.R,1,G,2/x.R=1.G=2"}}
  - {tool: dotted, with: {c: "."}, rejected: "`c` must not contain"}
  - {tool: matrix, with: {c: "a;b", e: ""}, sends: {line: "GET /matrix/x;c=a%3Bb/x;e"}}
  - {tool: matrix, with: {c: [a, b], e: [a, b]}, sends: {line: "GET /matrix/x;c=a,b/x;e=a;e=b"}}
  - {tool: matrix, with: {c: {R: 1, G: 2}, e: {R: 1, G: 2}}, sends: {line: "GET /matrix/x;c=R,1,G,2/x;R=1;G=2"}}
  - {tool: query_styles, with: {c: "", e: 1.5}, sends: {line: "GET /q?c=&e=1.5"}}
  - {tool: query_styles, with: {c: [a, "b,c"], e: [a, a]}, sends: {line: "GET /q?c=a,b%2Cc&e=a&e=a"}}
  - {tool: query_styles, with: {c: {R: 1, G: null}, e: {R: 1, G: [2, 3]}}, sends: {line: "GET /q?c=R,1&R=1&G=2&G=3"}}
  - {tool: query_styles, with: {s: [a, b], p: {R: 1}, pe: [a, b]}, sends: {line: "GET /q?s=a%20b&p=R%7C1&pe=a&pe=b"}}
  - {tool: query_styles, with: {p: ["a|b"]}, rejected: "must not contain their delimiter"}
  - tool: query_styles
    with: {d: {a: {b: 1}, list: [x, {c: true}]}}
    sends: {path: /q, query: [["d[a][b]", "1"], ["d[list][0]", x], ["d[list][1][c]", "true"]]}
  - {tool: query_styles, with: {r: "a/b:c?d&e#f+ %41 100%"}, sends: {line: "GET /q?r=a/b:c?d%26e%23f%2B%20%41%20100%25"}}
  - {tool: query_styles, with: {j: {a: [1]}, t: a b}, sends: {path: /q, query: [[j, '{"a":[1]}'], [t, a b]]}}
  - {tool: query_styles, with: {j: word}, sends: {path: /q, query: [[j, '"word"']]}}
  - {tool: header_styles, with: {C: {R: 1, G: 2}, E: {R: 1, G: 2}}, sends: {headers: {c: "R,1,G,2", e: "R=1,G=2"}}}
  - {tool: header_styles, with: {C: a b/c, E: [a, b], J: {a: 1}}, sends: {headers: {c: a b/c, e: "a,b", j: '{"a":1}'}}}
  - {tool: header_styles, with: {kc: [a, b], ke: [a, "b; x=1"]}, sends: {headers: {cookie: "kc=a,b; ke=a; ke=b%3B%20x=1"}}}
  - {tool: whole_form, with: {all: {a: "1&", b: [x, z]}}, sends: {line: "GET /whole?a=1%26&b=x&b=z"}}
  - {tool: whole_json, with: {all: {a: 1}, term: t}, sends: {line: "QUERY /whole?%7B%22a%22%3A1%7D", json: {term: t}}}
  - {tool: copy_whole, sends: {line: COPY /whole}}
