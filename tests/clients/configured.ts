// Starts the server of an mcp.json or a bundle's manifest.json as a client would, and calls `say_hello`.
// Usage: node configured.ts FILE
import { readFileSync } from "node:fs";
import { dirname } from "node:path";
import { getMcpConfigForManifest } from "@anthropic-ai/mcpb";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

type ServerEntry = {
	command: string;
	args?: string[];
	env?: Record<string, string>;
};

const configPath = process.argv[2] ?? "";
const config = JSON.parse(readFileSync(configPath, "utf8"));
const entry = config.mcpServers
	? Object.values<ServerEntry>(config.mcpServers)[0]
	: await getMcpConfigForManifest({
			manifest: config,
			extensionPath: dirname(configPath),
			systemDirs: {},
			userConfig: {},
			pathSeparator: "/",
		});
if (!entry) throw new Error(`${configPath} has no server entry`);

const env = { ...(process.env as Record<string, string>), ...entry.env };
const client = new Client({ name: "configured", version: "1" });
await client.connect(
	new StdioClientTransport({ command: entry.command, args: entry.args, env }),
);
const result = await client.callTool({
	name: "say_hello",
	arguments: { name: "茶" },
});
console.log(JSON.stringify(result.content));
await client.close();
