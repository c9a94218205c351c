mcpgen: 1
name: upstream
env:
  TOKEN: { description: A value that the outer server treats as a secret, optional: true }
  UNRELATED: { description: A variable that the outer server must not pass on, optional: true }
tools:
  get_item:
    description: Use this when you need an item.
    input:
      id: { type: integer, description: The item's id }
      locale: { type: string, default: en, description: The language }
    value: { id: "{{ input.id }}", locale: "{{ input.locale }}", serial: 12345678901234567890 }
  get_variables:
    description: Use this when you need the server's variables.
    text: "token={{ env.TOKEN | default('unset') }} unrelated={{ env.UNRELATED | default('unset') }}"
  get_process_id:
    description: Use this when you need the server's process id.
    annotations: { read_only: true }
    command: [sh, -c, 'echo $PPID']
  get_logo:
    description: Use this when you need the logo.
    file: { embed: logo.png }
  get_missing_item:
    description: Use this when you need an error.
    value: 1
    fail: { when: "result == 1", message: The item is archived. }
  append_line:
    description: Use this when you need a write that takes some time.
    input:
      path: { type: string, description: The file }
      seconds: { type: integer, description: How long to wait afterwards }
    command: [sh, -c, 'echo $$ >> "$1"; exec sleep "$2"', sh, "{{ input.path }}", "{{ input.seconds }}"]
