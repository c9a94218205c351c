mcpgen: 1
name: gitea
description: Repositories, files and issues on a Gitea server.
env:
  GITEA_URL: { description: "The API's base URL, which ends with /api/v1" }
  GITEA_ACCESS_TOKEN: { secret: true, description: A personal access token }
sources:
  api:
    openapi: swagger.json
    url: "{{ env.GITEA_URL }}"
    auth: { bearer: "{{ env.GITEA_ACCESS_TOKEN }}" }
    expose: none
tools:
  get_current_user:
    description: Use this to learn who is signed in.
    operation: userGetCurrent
    select: "{login: login, email: email}"
  create_repository:
    description: Use this to create a repository for the current user.
    input:
      name: { type: string, description: The repository's name }
    operation: { id: createCurrentUserRepo, arguments: { auto_init: true } }
    text: "Created {{ result.full_name }}."
  search_repositories:
    description: Use this to find repositories by a keyword.
    operation: { id: repoSearch, require: [q] }
    select: "data[].{name: full_name, stars: stars_count}"
    format: csv
  list_branches:
    description: Use this to list a repository's branches.
    operation: repoListBranches
    select: "[].name"
  write_file:
    description: Use this to create or replace a text file.
    input:
      owner: &owner { type: string, description: The repository's owner }
      repo: &repo { type: string, description: The repository's name }
      filepath: { type: string, description: The file's path }
      text: { type: string, description: The new contents }
    steps:
      - name: existing
        operation: repoGetContents
        select: sha
        on_error: { value: null }
      - name: created
        when: not steps.existing
        operation: { id: repoCreateFile, arguments: { content: "{{ input.text | b64encode }}" } }
      - name: updated
        when: steps.existing
        operation:
          id: repoUpdateFile
          arguments: { content: "{{ input.text | b64encode }}", sha: "{{ steps.existing }}" }
    text: "{{ 'Updated' if steps.existing else 'Created' }} {{ input.filepath }}."
  read_file:
    description: Use this to read a text file.
    operation: repoGetContents
    text: "{{ result.content | b64decode }}"
  list_commits:
    description: Use this to see a repository's recent commits.
    input: { owner: *owner, repo: *repo }
    operation: repoGetAllCommits
    text: |-
      {% for entry in result -%}
      {{ entry.created | date_format('%Y-%m-%d') }} {{ entry.commit.message | trim | truncate(50) }}
      {% endfor %}
  create_label:
    description: Use this to add a label to a repository.
    operation: issueCreateLabel
    select: "{id: id, name: name}"
  create_issue:
    description: Use this to open an issue.
    operation: issueCreateIssue
    text: "Opened #{{ result.number }}."
  comment_on_issue:
    description: Use this to comment on an issue.
    operation: { id: issueCreateComment, require: [body] }
    select: "{id: id, author: user.login}"
  list_stale_issues:
    description: Use this to find the open issues that nobody has touched for some days, by label.
    input:
      owner: *owner
      repo: *repo
      days: { type: integer, default: 30, description: The minimum number of days without an update }
    operation:
      id: issueListIssues
      arguments: { state: open, type: issues, before: "{{ now() | date_add(-input.days ~ 'd') }}" }
    text: |-
      {% for label in result | map(attribute='labels') | sum(start=[]) | map(attribute='name') | unique | sort -%}
      {{ label }}:
      {% for issue in result if label in issue.labels | map(attribute='name') -%}
      - #{{ issue.number }} {{ issue.title }} ({{ now() | date_diff(issue.updated_at, 'days') }} days)
      {% endfor %}{% endfor %}
  close_issue:
    description: Use this to close an issue.
    input:
      owner: *owner
      repo: *repo
      index: { type: integer, description: The issue's number }
    operation: { id: issueEditIssue, arguments: { state: closed } }
    text: "#{{ result.number }} is {{ result.state }}."
