// Serves an issue tracker with GraphQL Yoga. Arguments: the port, and the schema's path.
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { setTimeout } from "node:timers/promises";
import { GraphQLError } from "graphql";
import { createSchema, createYoga } from "graphql-yoga";

type IdArguments = { id: string };

const [port, schemaFile] = process.argv.slice(2);
const issues = new Map<string, object>();

function getIssue(_: unknown, { id }: IdArguments): object {
	const issue = issues.get(id);
	if (!issue) throw new GraphQLError(`No issue ${id}`);
	return issue;
}

const resolvers = {
	Query: {
		issue: getIssue,
		node: getIssue,
		allIssues: (_: unknown, { first }: { first: number }) => ({
			totalCount: issues.size,
			edges: [...issues]
				.map(([cursor, node]) => ({ cursor, node }))
				.filter((_, index) => index < first),
			pageInfo: { hasNextPage: issues.size > first },
		}),
		user: (_: unknown, { by }: { by: { login: string } }) => ({
			id: "u1",
			login: by.login,
		}),
		search: (_: unknown, { limit }: { limit: number }) => [
			...issues.values(),
			{ __typename: "Milestone", id: "m1", title: "Release", state: limit },
		],
		sleep: (_: unknown, { milliseconds }: { milliseconds: number }) => {
			console.error("sleeping");
			return setTimeout(milliseconds, true);
		},
		apiVersion: () => "1",
	},
	Mutation: {
		createIssue: (
			_: unknown,
			{ input }: { input: { title: string; priority: number } },
		) => {
			const id = String(issues.size + 1);
			const labels = [{ name: `priority ${input.priority}` }];
			issues.set(id, {
				__typename: "Issue",
				id,
				title: input.title,
				state: "OPEN",
				labels,
			});
			return issues.get(id);
		},
		deleteIssue: (_: unknown, { id }: IdArguments) => issues.delete(id),
	},
	User: {
		email: () => {
			throw new GraphQLError("The email is private");
		},
	},
};

const schema = createSchema({
	typeDefs: readFileSync(schemaFile, "utf8"),
	resolvers,
});
const server = createServer(createYoga({ schema, logging: false }));
server.listen(Number(port), "127.0.0.1", () => {
	console.error(
		`127.0.0.1:${(server.address() as AddressInfo).port} is listening`,
	);
});
