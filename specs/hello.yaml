# yaml-language-server: $schema=mcpgen.schema.json
mcpgen: 1
name: hello
version: 0.1.0
description: Small tools and resources to try a client with.

env:
  HELLO_FILES: { description: The absolute path of a directory that clients may read }

sources:
  files: { directory: "{{ env.HELLO_FILES }}" }

tools:
  greet_person:
    description: Use this when you want to greet someone by name.
    input:
      name: { type: string, description: Who to greet }
    text: Hello, {{ input.name }}!

  add_numbers:
    description: Use this when you need the sum of two numbers.
    input:
      a: { type: number, description: The first number }
      b: { type: number, description: The second number }
    # A value that is exactly one expression keeps its type, so `sum` is a number.
    value: { sum: "{{ input.a + input.b }}" }

  echo_message:
    description: Use this when you want to check that text reaches the server unchanged.
    input:
      message: { type: string, description: Any text }
    text: "{{ input.message }}"

resources:
  settings:
    uri: config://settings
    description: This server's name, version and settings.
    mime_type: application/json
    value: { name: "{{ server.name }}", version: "{{ server.version }}", language: en }

  file:
    uri: file:///{+path}
    description: A file in the directory that HELLO_FILES names.
    file: { path: "{{ input.path }}" }

tests:
  - call: greet_person
    input: { name: Ada }
    expect: { text: "Hello, Ada!" }
  - call: add_numbers
    input: { a: 2, b: 3.5 }
    expect: { json: { sum: 5.5 } }
  - name: input is never run as a template
    call: echo_message
    input: { message: "{{ 1 + 1 }} 你好" }
    expect: { text: "{{ 1 + 1 }} 你好" }
  - read: config://settings
    expect: { contains: '"language":"en"' }
