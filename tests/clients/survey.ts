// Sends `tools/list`, `tools/call`, `resources/read` and `prompts/get` with both official
// TypeScript clients, and prints the results.
// Usage: node survey.ts SERVER_BINARY
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { Client as V1Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as V1Transport } from "@modelcontextprotocol/sdk/client/stdio.js";

const clientInfo = { name: "survey", version: "1" };
const serverParameters = {
	command: process.argv[2] ?? "",
	env: process.env as Record<string, string>,
};

async function exerciseServer(client: Client | V1Client): Promise<void> {
	const results = {
		tools: await client.listTools(),
		call: await client.callTool({
			name: "get_stock",
			arguments: { item: "茶" },
		}),
		read: await client.readResource({ uri: "stock://items/tea" }),
		get: await client.getPrompt({
			name: "order_item",
			arguments: { item: "tea" },
		}),
	};
	console.log(JSON.stringify(results));
	await client.close();
}

const v1Client = new V1Client(clientInfo);
await v1Client.connect(new V1Transport(serverParameters));
await exerciseServer(v1Client);

for (const mode of ["legacy", "auto"] as const) {
	const client = new Client(clientInfo, { versionNegotiation: { mode } });
	await client.connect(new StdioClientTransport(serverParameters));
	await exerciseServer(client);
}
