// Prints the operations of an AsyncAPI document as the parser sees them, and fails on any error or warning.
import { DiagnosticSeverity, Parser, fromFile } from "@asyncapi/parser";

const { document, diagnostics } = await fromFile(new Parser(), process.argv[2]).parse();
const flaws = diagnostics.filter(({ severity }) => severity <= DiagnosticSeverity.Warning);
for (const { code, message, path } of flaws) console.error(`${path.join(".")}: ${message} (${code})`);
if (!document || flaws.length > 0) process.exit(1);

for (const operation of document.operations()) {
  const types = operation.messages().all().flatMap((message) => message.payload().properties().type.enum());
  console.log(operation.action(), operation.channels().all()[0].address(), ...types);
}
