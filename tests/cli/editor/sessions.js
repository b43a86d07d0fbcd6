// Sessions of an editor with `mliri dap`. The test `editor.rs` runs this in the project's root.

const assert = require("node:assert/strict");
const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");
const { test } = require("node:test");
const { DebugClient } = require("@vscode/debugadapter-testsupport");

class Editor extends DebugClient {
  constructor() {
    super(process.env.MLIRI, "dap", "mliri");
    this.defaultTimeout = 60_000;
    this.output = "";
    this.on("output", ({ body }) => {
      this.output += `${body.category}: ${body.output}`;
    });
  }

  async ask(command, fields) {
    return (await this.send(command, fields)).body;
  }

  /** Launches a program, and gives the answer to `configure`, which sets breakpoints. */
  async open(program, fields, configure = () => {}) {
    this.program = path.resolve(program);
    await this.initializeRequest();
    const initialized = this.waitForEvent("initialized");
    await this.launchRequest({ program: this.program, ...fields });
    await initialized;
    return configure();
  }

  async breakAt(...breakpoints) {
    return (await this.ask("setBreakpoints", { source: { path: this.program }, breakpoints })).breakpoints;
  }

  /** Makes a request that moves the run, and gives the reason and the line of the stop. */
  async move(command, fields = {}) {
    const stopped = this.waitForEvent("stopped");
    await this.send(command, { threadId: this.threadId, ...fields });
    const { reason, threadId } = (await stopped).body;
    this.threadId = threadId;
    this.frames = (await this.ask("stackTrace", { threadId })).stackFrames;
    return [reason, this.frames[0].line];
  }

  async finish(command = "continue") {
    const events = Promise.all([this.waitForEvent("exited"), this.waitForEvent("terminated")]);
    await this.send(command, { threadId: this.threadId });
    return (await events)[0].body.exitCode;
  }

  async children({ variablesReference }, page = {}) {
    const { variables } = await this.ask("variables", { variablesReference, ...page });
    return Object.fromEntries(variables.map((variable) => [variable.name, variable]));
  }

  async scope(frame = this.frames[0]) {
    return (await this.ask("scopes", { frameId: frame.id })).scopes[0];
  }

  async evaluate(expression, context = "watch", frame = this.frames[0]) {
    return (await this.ask("evaluate", { expression, context, frameId: frame.id })).result;
  }
}

function session(name, steps) {
  test(name, async (context) => {
    const editor = new Editor();
    await editor.start();
    context.after(() => editor.stop());
    await steps(editor, context);
  });
}

session("breakpoints, frames and stepping both ways", async (editor) => {
  const set = await editor.open("examples/loop.mlir", {}, () =>
    editor.breakAt({ line: 2, condition: "%x == 3" }, { line: 900 }),
  );
  assert.deepEqual(set.map(({ verified, line }) => [verified, line]), [[true, 3], [false, undefined]]);
  assert.deepEqual(await editor.move("configurationDone"), ["breakpoint", 3]);
  assert.deepEqual(editor.frames.map(({ name, line }) => [name, line]), [["@square", 3], ["@main", 15]]);
  assert.equal(editor.frames[0].source.path, editor.program);
  assert.equal(await editor.evaluate("%sum", "hover", editor.frames[1]), "5");
  assert.deepEqual(await editor.move("next"), ["step", 4]);
  assert.equal((await editor.children(await editor.scope()))["%y"].value, "9");
  assert.deepEqual(await editor.move("stepOut"), ["step", 16]);
  await editor.breakAt();
  assert.deepEqual(await editor.move("stepBack"), ["step", 15]);
  assert.deepEqual(await editor.move("stepIn"), ["step", 3]);
  await editor.ask("setFunctionBreakpoints", { breakpoints: [{ name: "memref.store" }] });
  assert.deepEqual(await editor.move("reverseContinue"), ["breakpoint", 16]);
  assert.equal(await editor.evaluate("%i"), "2");
  await editor.ask("setFunctionBreakpoints", { breakpoints: [] });
  assert.equal(await editor.finish(), 0);
  assert.match(editor.output, /console: The program returned 55/);
});

session("a fault stops the run, and can be explained and undone", async (editor) => {
  await editor.open("examples/overflow.mlir", {});
  assert.deepEqual(await editor.move("configurationDone"), ["exception", 14]);
  const { exceptionId, description } = await editor.ask("exceptionInfo", { threadId: editor.threadId });
  assert.deepEqual([exceptionId, description], ["poison-use", "the condition is poison"]);
  assert.match(await editor.evaluate("why %is_positive", "repl"), /The cause is signed overflow/);
  assert.deepEqual(await editor.move("stepBack"), ["step", 14]);
  const { variablesReference } = await editor.scope();
  const set = await editor.ask("setVariable", { variablesReference, name: "%is_positive", value: "true" });
  assert.equal(set.value, "1");
  assert.equal(await editor.finish(), 0);
  assert.match(editor.output, /stdout: poison/);
});

session("the threads of a kernel are threads", async (editor) => {
  await editor.open("examples/race.mlir", {}, () => editor.breakAt({ line: 11, condition: "thread == 5" }));
  assert.deepEqual(await editor.move("configurationDone"), ["breakpoint", 11]);
  const { threads } = await editor.ask("threads");
  assert.equal(threads.length, 9);
  const named = (start) => threads.find(({ name }) => name.startsWith(start));
  assert.equal(named("thread (5, 0, 0)").id, editor.threadId);
  assert.match(named("thread (2, 0, 0)").name, /waiting for/);
  const { stackFrames } = await editor.ask("stackTrace", { threadId: named("thread (2, 0, 0)").id });
  assert.equal(await editor.evaluate("%square", "watch", stackFrames[0]), "4");
  assert.deepEqual(await editor.move("next", { threadId: named("thread (0, 0, 0)").id }), ["step", 12]);
  assert.equal(await editor.evaluate("%t"), "0");
  assert.deepEqual(await editor.move("continue"), ["exception", 12]);
  assert.equal(await editor.finish(), 3);
});

session("tensors open row by row, and one that is gone is fetched", async (editor) => {
  const fields = { args: ["--arg", "9"], stopOnEntry: true };
  await editor.open("tests/cli/sessions/elements.mlir", fields, () => editor.breakAt({ line: 23 }));
  assert.deepEqual(await editor.move("configurationDone"), ["entry", 4]);
  await editor.move("continue");
  const values = await editor.children(await editor.scope());
  assert.equal(values["%large"].value, "<64x64: 1.0 to 18.247448>");
  const rows = await editor.children(values["%large"], { start: 2, count: 2 });
  assert.deepEqual(Object.keys(rows), ["[2]", "[3]"]);
  assert.equal((await editor.children(rows["[2]"]))["[1]"].value, "18.247448");
  assert.equal((await editor.children(values["%marked"]))["%marked"].value, "[[1.0, 2.0, 9.0], [4.0, 5.0, 6.0]]");
  assert.equal(await editor.evaluate("%m[:, 1]"), "[2, 5]");
  await assert.rejects(editor.evaluate("%nothing"), /no value %nothing/);
});

session("a write stops at a data breakpoint", async (editor) => {
  await editor.open("examples/loop.mlir", {}, () => editor.breakAt({ line: 15 }));
  await editor.move("configurationDone");
  await editor.breakAt();
  const { variablesReference } = (await editor.children(await editor.scope()))["%squares"];
  const { dataId } = await editor.ask("dataBreakpointInfo", { variablesReference, name: "[4]" });
  await editor.ask("setDataBreakpoints", { breakpoints: [{ dataId }] });
  assert.deepEqual(await editor.move("continue"), ["data breakpoint", 17]);
  assert.equal(await editor.evaluate("%squares[4]"), "16");
});

session("a long run takes a pause and a new breakpoint", async (editor) => {
  await editor.open("tests/cli/sessions/sum.mlir", { args: ["--arg=1000000000000"] });
  await editor.configurationDoneRequest();
  assert.equal((await editor.ask("threads")).threads.length, 1);
  assert.equal((await editor.move("pause", { threadId: 1 }))[0], "pause");
  await editor.send("continue", { threadId: editor.threadId });
  const breakpoints = [{ line: 7 }];
  const stop = await editor.move("setBreakpoints", { source: { path: editor.program }, breakpoints });
  assert.deepEqual(stop, ["breakpoint", 7]);
});

session("a line of the user's own source is a breakpoint, and no input is saved over", async (editor, context) => {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), "mliri-"));
  context.after(() => fs.rmSync(folder, { recursive: true }));
  const text = 'func.func @f() {\n  %x = arith.constant 1 : i8\n  return loc("kernel.py":7:1)\n}';
  const program = path.join(folder, "a.npy");
  fs.writeFileSync(program, text);
  const source = { path: path.join(folder, "kernel.py") };
  await editor.open(program, { cwd: folder }, () => editor.ask("setBreakpoints", { source, breakpoints: [{ line: 7 }] }));
  assert.deepEqual(await editor.move("configurationDone"), ["breakpoint", 3]);
  await assert.rejects(editor.evaluate("save %x a.npy", "repl"), /is the input/);
  assert.equal(fs.readFileSync(program, "utf8"), text);
});

session("what cannot be done gets an answer that says why", async (editor) => {
  await editor.initializeRequest();
  await assert.rejects(editor.launchRequest({}), /`program` must be/);
  await assert.rejects(editor.launchRequest({ program: "missing.mlir" }), /missing.mlir/);
  await assert.rejects(editor.launchRequest({ program: "examples/loop.mlir", args: ["--nonsense"] }), /--nonsense/);
  await assert.rejects(editor.customRequest("nonsense"), /cannot take this `nonsense`/);
  await editor.launchRequest({ program: "examples/loop.mlir" });
  await assert.rejects(editor.ask("scopes", { frameId: 77 }), /gone/);
  assert.equal(await editor.finish("configurationDone"), 0);
});
