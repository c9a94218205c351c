// Calls `get_issue` with each id through both official TypeScript clients, and prints the results.
// Usage: node output-schemas.ts MCPGEN PROJECT ID...
import assert from "node:assert";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { Client as V1Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as V1Transport } from "@modelcontextprotocol/sdk/client/stdio.js";

const [command = "", project = "", ...ids] = process.argv.slice(2);
const clientInfo = { name: "output-schemas", version: "1" };
const serverParameters = { command, args: ["serve", project] };

async function printResults(client: Client | V1Client): Promise<void> {
	// A client validates results only against the schemas cached by `listTools`.
	const { tools } = await client.listTools();
	assert(tools.every((tool) => tool.outputSchema));
	const results: Record<string, unknown> = {};
	for (const id of ids) {
		results[id] = await client.callTool({
			name: "get_issue",
			arguments: { id },
		});
	}
	console.log(JSON.stringify(results));
	await client.close();
}

const v1Client = new V1Client(clientInfo);
await v1Client.connect(new V1Transport(serverParameters));
await printResults(v1Client);

for (const mode of ["legacy", "auto"] as const) {
	const client = new Client(clientInfo, { versionNegotiation: { mode } });
	await client.connect(new StdioClientTransport(serverParameters));
	await printResults(client);
}
