// Reads {tables, queries} as JSON, and writes for each query what Microsoft's parser finds wrong with it.
const modules = process.argv[2];
require(`${modules}/@kusto/language-service-next/bridge.js`);
require(`${modules}/@kusto/language-service-next/Kusto.Language.Bridge.js`);

const { GlobalState, KustoCode, Symbols } = Kusto.Language;
const { tables, queries } = JSON.parse(require("fs").readFileSync(0, "utf8"));

const symbols = Object.entries(tables).map(([name, schema]) => Symbols.TableSymbol.From(schema).WithName(name));
const globals = GlobalState.Default.WithDatabase(new Symbols.DatabaseSymbol.ctor("workspace", symbols));

function problems(query) {
  const found = KustoCode.ParseAndAnalyze(query, globals).GetDiagnostics();
  return Array.from({ length: found.Count }, (_, i) => found.getItem(i).Message);
}

console.log(JSON.stringify(queries.map(problems)));
