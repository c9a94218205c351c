openapi: 3.1.0
info: { title: Pets, version: "1" }
servers: [{ url: "https://pets.example.com" }]
security: [{ key: [] }]
paths:
  /pets:
    get:
      operationId: findPets
      tags: [pets]
      summary: Find pets
      parameters:
        - { name: status, in: query, schema: { type: string } }
        - { name: q, in: query, schema: { type: string } }
        - { name: debug, in: query, schema: { type: boolean } }
        - { name: "ids[]", in: query, style: pipeDelimited, explode: false, schema: { type: array, items: { type: integer } } }
      responses: { "200": { description: The pets } }
    post:
      operationId: createPet
      tags: [pets]
      summary: Create a pet
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/Pet" } } }
      responses: { "201": { description: The pet } }
    delete:
      operationId: deletePet
      tags: [pets]
      responses: { "204": { description: Deleted } }
components:
  securitySchemes:
    key: { type: apiKey, in: header, name: X-Key }
  schemas:
    Pet:
      type: object
      required: [name]
      properties:
        name: { type: string }
        parent: { $ref: "#/components/schemas/Pet" }
