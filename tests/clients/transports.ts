// Calls one tool with both official TypeScript clients over each transport, and prints the results.
// Usage: node transports.ts TOOL ORIGIN STDIO_COMMAND...
import {
	Client,
	SSEClientTransport,
	StreamableHTTPClientTransport,
} from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { Client as V1Client } from "@modelcontextprotocol/sdk/client/index.js";
import { SSEClientTransport as V1SseTransport } from "@modelcontextprotocol/sdk/client/sse.js";
import { StdioClientTransport as V1StdioTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport as V1HttpTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";

const [name = "", origin, command = "", ...args] = process.argv.slice(2);
const stdioParameters = {
	command,
	args,
	env: process.env as Record<string, string>,
};
const [mcpUrl, sseUrl] = [new URL("/mcp", origin), new URL("/sse", origin)];
const httpOptions = {
	requestInit: {
		headers: { authorization: "Bearer mcp-token", "x-api-token": "adas-own" },
	},
};
const clientInfo = { name: "transports", version: "1" };
const capabilities = { elicitation: {} };
const acceptElicitation = () => ({ action: "accept" as const, content: {} });
const results: Record<string, string> = {};

async function callTool(
	label: string,
	client: Client | V1Client,
): Promise<void> {
	const { tools } = await client.listTools();
	const { content } = await client.callTool({ name, arguments: {} });
	const [block] = content as { text: string }[];
	results[label] = tools.some((tool) => tool.name === name)
		? (block?.text ?? "")
		: "not listed";
	await client.close();
}

for (const [label, transport] of [
	["stdio", new V1StdioTransport(stdioParameters)],
	["http", new V1HttpTransport(mcpUrl, httpOptions)],
	["sse", new V1SseTransport(sseUrl, httpOptions)],
] as const) {
	const client = new V1Client(clientInfo, { capabilities });
	client.setRequestHandler(ElicitRequestSchema, acceptElicitation);
	await client.connect(transport);
	await callTool(`1 ${label}`, client);
}

for (const [label, mode, transport] of [
	["stdio", "legacy", new StdioClientTransport(stdioParameters)],
	["http", "legacy", new StreamableHTTPClientTransport(mcpUrl, httpOptions)],
	["sse", "legacy", new SSEClientTransport(sseUrl, httpOptions)],
	["stdio", "auto", new StdioClientTransport(stdioParameters)],
	["http", "auto", new StreamableHTTPClientTransport(mcpUrl, httpOptions)],
] as const) {
	const client = new Client(clientInfo, {
		capabilities,
		versionNegotiation: { mode },
	});
	client.setRequestHandler("elicitation/create", acceptElicitation);
	await client.connect(transport);
	const versionSuffix =
		mode === "auto" ? ` ${client.getNegotiatedProtocolVersion()}` : "";
	await callTool(`2 ${label}${versionSuffix}`, client);
}

console.log(JSON.stringify(results));
