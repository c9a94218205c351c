// Validates operations with graphql-js. Arguments: the paths of the schema and of a JSON array of documents.
import { readFileSync } from "node:fs";
import { buildClientSchema, buildSchema, parse, validate } from "graphql";

const [schemaFile, documentsFile] = process.argv.slice(2);
const schemaText = readFileSync(schemaFile, "utf8");
// Only the operations are under test, so schema validation errors are ignored.
const options = { assumeValid: true };
const schema = schemaFile.endsWith(".json")
	? buildClientSchema(JSON.parse(schemaText), options)
	: buildSchema(schemaText, options);
const documents: string[] = JSON.parse(readFileSync(documentsFile, "utf8"));
const errors = documents.flatMap((document) =>
	validate(schema, parse(document)).map(
		(error) => `${error.message} in ${document}`,
	),
);
const rootFields = [schema.getQueryType(), schema.getMutationType()].flatMap(
	(type) => Object.keys(type?.getFields() ?? {}),
);
console.log(JSON.stringify({ rootFieldCount: rootFields.length, errors }));
