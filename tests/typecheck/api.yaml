openapi: 3.1.0
info: { title: Tracker, version: "1" }
paths:
  /issues:
    get:
      operationId: listIssues
      summary: Lists the issues of the tracker.
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema:
                type: object
                required: [items]
                properties:
                  items: { type: array, items: { $ref: "#/components/schemas/Issue" } }
                  next: { type: [string, "null"] }
        "404":
          description: An error.
          content: { application/json: { schema: { properties: { reason: { type: string } } } } }
  /issues/count:
    get:
      operationId: countIssues
      responses:
        "200":
          description: The total.
          content: { application/json: { schema: { properties: { total: { type: integer } } } } }
  /issues/{id}:
    get:
      operationId: getIssue
      summary: Returns one issue by its id.
      parameters: [{ name: id, in: path, required: true, description: The issue's id, schema: { type: string } }]
      responses:
        "200":
          description: The issue.
          content: { application/json: { schema: { $ref: "#/components/schemas/Issue" } } }
  /events:
    get:
      operationId: listEvents
      responses:
        "200":
          description: The events.
          content:
            application/json: { schema: { type: array, items: { $ref: "#/components/schemas/Event" } } }
  /status:
    get:
      operationId: getStatus
      responses: { "200": { description: Untyped. } }
components:
  schemas:
    User:
      type: object
      required: [login]
      properties: { login: { type: string }, karma: { type: integer } }
    Issue:
      allOf:
        - type: object
          required: [id]
          properties: { id: { type: integer }, title: { type: string } }
        - properties:
            state: { enum: [open, closed] }
            author: { $ref: "#/components/schemas/User" }
            parent: { $ref: "#/components/schemas/Issue" }
            labels: { type: array, items: { properties: { name: { type: string } } } }
            watchers: { type: object, additionalProperties: { $ref: "#/components/schemas/User" } }
            target:
              oneOf:
                - properties: { branch: { type: string } }
                - properties: { tag: { type: string } }
            metadata: { type: object }
            extensible: { properties: { known: { type: string } }, additionalProperties: true }
            broken: { allOf: [{ $ref: "#/components/schemas/Missing" }, { properties: { own: {} } }] }
    Event:
      discriminator: { propertyName: kind }
      properties: { kind: { type: string } }
    PushEvent:
      allOf: [{ $ref: "#/components/schemas/Event" }, { properties: { commit: { type: string } } }]
