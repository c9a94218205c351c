# yaml-language-server: $schema=mcpgen.schema.json
mcpgen: 1
name: search
version: 0.1.0
description: Searches the articles of Wikipedia, or of any MediaWiki.

env:
  WIKI_API_URL: { description: Base URL of the wiki's REST API, default: "https://en.wikipedia.org/w/rest.php/v1" }
  WIKI_CONTACT: { description: Your email address or URL for the wiki's operators }

sources:
  wiki:
    url: "{{ env.WIKI_API_URL }}"
    # Wikimedia's User-Agent policy requires contact information, and clients without it may be blocked.
    headers: { User-Agent: "{{ server.name }}/{{ server.version }} ({{ env.WIKI_CONTACT }})" }

tools:
  search_articles:
    title: Search articles
    description: Use this when you need to find articles about a topic. The best matches come first.
    annotations: { read_only: true, idempotent: true, open_world: true }
    input:
      query: { type: string, minLength: 2, maxLength: 200, description: The words to look for }
      limit: { type: integer, minimum: 1, maximum: 50, default: 10, description: The maximum number of articles }
    # With `output`, clients get the result as structured content that meets this schema.
    output:
      count: { type: integer, description: How many articles are listed }
      articles:
        type: array
        items:
          type: object
          required: [title, excerpt]
          properties:
            title: { type: string }
            excerpt: { type: string, description: "The text around the match, as HTML" }
    http:
      path: /search/page
      query: { q: "{{ input.query }}", limit: "{{ input.limit }}" }
    select: "{count: length(pages), articles: pages[].{title: title, excerpt: excerpt}}"

tests:
  - call: search_articles
    input: { query: ada lovelace }
    env: { WIKI_CONTACT: ada@example.com }
    mock:
      http: GET /search/page?q=ada%20lovelace&limit=10
      sent: (ada@example.com)
      json: { pages: [{ id: 974, key: Ada_Lovelace, title: Ada Lovelace, excerpt: A mathematician }] }
    expect:
      json: { count: 1, articles: [{ title: Ada Lovelace, excerpt: A mathematician }] }
  - name: arguments out of bounds never reach the wiki
    call: search_articles
    input: { query: a, limit: 51 }
    expect: { error: true, contains: ["`query`", "`limit`"] }
