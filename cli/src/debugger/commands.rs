//! The table of commands, and finding the one that a line means.

use super::breakpoints::Lifetime;
use super::moving::{Direction::*, Stride};
use super::{Answer, Debugger, suggestion};

pub(super) struct Command {
    pub name: &'static str,
    aliases: &'static [&'static str],
    usage: &'static str,
    help: &'static str,
    /// An empty line on a terminal does it again.
    repeats: bool,
    obey: fn(&mut Debugger<'_>, &str) -> Answer,
}

const fn command(
    name: &'static str,
    aliases: &'static [&'static str],
    usage: &'static str,
    help: &'static str,
    obey: fn(&mut Debugger<'_>, &str) -> Answer,
) -> Command {
    Command {
        name,
        aliases,
        usage,
        help,
        repeats: false,
        obey,
    }
}

impl Command {
    const fn repeating(self) -> Self {
        Self {
            repeats: true,
            ..self
        }
    }

    fn describe(&self) -> String {
        let names = [&[self.name], self.aliases].concat().join(", ");
        format!("{:<38} {}", format!("{names} {}", self.usage), self.help)
    }
}

#[rustfmt::skip]
pub(super) const COMMANDS: &[Command] = &[
    command("step", &["s", "si", "stepi"], "[N]", "run one op, into calls and regions",
        |d, rest| d.travel(Forward, Stride::Step, rest)).repeating(),
    command("next", &["n", "ni", "nexti"], "[N]", "run one op with its calls and regions",
        |d, rest| d.travel(Forward, Stride::Next, rest)).repeating(),
    command("finish", &["fin"], "", "run until the chosen frame returns",
        |d, rest| d.travel(Forward, Stride::Finish, rest)).repeating(),
    command("continue", &["c"], "[N]", "run to a breakpoint, a fault or the end",
        |d, rest| d.travel(Forward, Stride::Continue, rest)).repeating(),
    command("reverse-step", &["rs"], "[N]", "go back one op",
        |d, rest| d.travel(Backward, Stride::Step, rest)).repeating(),
    command("reverse-next", &["rn"], "[N]", "go back one op with its calls and regions",
        |d, rest| d.travel(Backward, Stride::Next, rest)).repeating(),
    command("reverse-finish", &["rf"], "", "go back to the call of the chosen frame",
        |d, rest| d.travel(Backward, Stride::Finish, rest)).repeating(),
    command("reverse-continue", &["rc"], "[N]", "go back to a breakpoint or the start",
        |d, rest| d.travel(Backward, Stride::Continue, rest)).repeating(),
    command("run", &["r"], "", "start again, and continue", |d, _| d.rerun()),
    command("start", &[], "", "start again, and stop at the entry point's first op",
        |d, _| d.restart()),
    command("goto", &[], "STEP", "go to the moment after so many ops",
        |d, rest| d.go_to_step(rest)),
    command("break", &["b"], "[WHERE] [if CONDITION]", "stop before a line, a function or an op name",
        |d, rest| d.add_breakpoint(rest, Lifetime::Lasting).map(drop)),
    command("tbreak", &[], "[WHERE] [if CONDITION]", "as break, for one stop",
        |d, rest| d.add_breakpoint(rest, Lifetime::Temporary).map(drop)),
    command("watch", &[], "VALUE [if CONDITION]", "stop after a value is defined, or its memory written",
        |d, rest| d.add_watchpoint(rest).map(drop)),
    command("delete", &["d"], "[N]", "remove a breakpoint, or all",
        |d, rest| d.delete_breakpoint(rest)),
    command("print", &["p"], "VALUE", "show %name, %name[1, %i], %name[0:4, :] or @global",
        |d, rest| d.print(rest)),
    command("summary", &[], "VALUE", "show a tensor's range, and count its NaN, poison and undef",
        |d, rest| d.summarise(rest)),
    command("set", &[], "VALUE = NEW", "change a value or memory, until you go back past here",
        |d, rest| d.set(rest)),
    command("save", &[], "VALUE FILE.npy", "write a value as an array", |d, rest| d.save(rest)),
    command("x", &[], "[/COUNT FORMAT SIZE] ADDRESS", "show memory, as in x/4dw %p + 8",
        |d, rest| d.dump(rest)),
    command("why", &[], "VALUE [N]", "show the ops that made a value or an element", |d, rest| d.why(rest)),
    command("list", &["l"], "[LINE | FUNCTION]", "show the source",
        |d, rest| d.list(rest)).repeating(),
    command("backtrace", &["bt", "where"], "[N]", "show the calls under way",
        |d, rest| d.backtrace(rest)),
    command("frame", &["f"], "[N]", "choose a frame", |d, rest| d.choose_frame(rest)),
    command("up", &[], "[N]", "choose the caller's frame", |d, rest| d.go_up(rest)).repeating(),
    command("down", &[], "[N]", "choose the callee's frame", |d, rest| d.go_down(rest)).repeating(),
    command("info", &["i"], "TOPIC", "show locals, args, breakpoints, threads, barriers or program",
        info),
    command("thread", &["t"], "[X[,Y,Z]]", "switch to a CPU thread, or to a thread of this block",
        |d, rest| d.switch_thread(rest)),
    command("block", &[], "X[,Y,Z]", "switch to the same thread of another block",
        |d, rest| d.switch_block(rest)),
    command("lanes", &[], "VALUE", "show a value in every lane of this warp",
        |d, rest| d.lanes(rest)),
    command("before", &[], "[COMMAND]", "of two programs, choose the first, or give it one command",
        needs_pair),
    command("after", &[], "[COMMAND]", "the same for the second", needs_pair),
    command("both", &[], "COMMAND", "give one command to each of two programs", needs_pair),
    command("help", &["h"], "[COMMAND]", "show this list, or one line of it", help),
    command("quit", &["q", "exit"], "", "leave", |d, _| {
        d.is_done = true;
        Ok(())
    }),
];

pub(super) const TOPICS: [&str; 7] = [
    "locals",
    "args",
    "breakpoints",
    "watchpoints",
    "threads",
    "barriers",
    "program",
];

/// By its name, an alias, or a prefix that no other has.
fn find(word: &str) -> Answer<&'static Command> {
    let is_exact = |command: &&Command| command.name == word || command.aliases.contains(&word);
    if let Some(exact) = COMMANDS.iter().find(is_exact) {
        return Ok(exact);
    }
    let candidates: Vec<_> = COMMANDS
        .iter()
        .filter(|command| command.name.starts_with(word))
        .collect();
    match candidates[..] {
        [only] => Ok(only),
        [] => {
            let hint = suggestion(word, COMMANDS.iter().map(|command| command.name));
            Err(format!(
                "There is no command `{word}`.{hint} `help` lists them."
            ))
        }
        _ => {
            let names: Vec<_> = candidates.iter().map(|command| command.name).collect();
            Err(format!("`{word}` could be {}.", names.join(", ")))
        }
    }
}

/// The command's word, and its operands. As in `x/4d`, a slash ends the word too.
fn split(line: &str) -> (&str, &str) {
    let end = line.find([' ', '\t', '/']).filter(|&end| end > 0);
    let (word, operands) = line.split_at(end.unwrap_or(line.len()));
    (word, operands.trim())
}

/// The full name of a line's command, if it has one, and its operands.
pub(super) fn name_and_operands(line: &str) -> (Option<&'static str>, &str) {
    let (word, operands) = split(line);
    (find(word).ok().map(|command| command.name), operands)
}

/// What an empty line means after this one.
pub(super) fn repetition(line: &str) -> Option<&str> {
    let command = find(split(line).0).ok().filter(|command| command.repeats)?;
    Some(if command.name == "list" {
        command.name
    } else {
        line
    })
}

pub(super) fn obey(debugger: &mut Debugger<'_>, line: &str) -> Answer {
    match split(line) {
        (word, _) if word.is_empty() || word.starts_with('#') => Ok(()),
        (word, _) if word.starts_with(['%', '@']) => debugger.print(line),
        (word, rest) => (find(word)?.obey)(debugger, rest),
    }
}

/// A session with two programs takes these commands itself.
fn needs_pair(_: &mut Debugger<'_>, _: &str) -> Answer {
    Err("That is for the two programs of `mliri debug BEFORE AFTER`.".into())
}

fn info(debugger: &mut Debugger<'_>, topic: &str) -> Answer {
    let is_meant = |known: &&str| !topic.is_empty() && known.starts_with(topic);
    match TOPICS.into_iter().find(is_meant) {
        Some("locals") => debugger.show_locals(),
        Some("args") => debugger.show_arguments(),
        Some("breakpoints" | "watchpoints") => debugger.show_breakpoints(),
        Some("threads") => debugger.show_threads(),
        Some("barriers") => debugger.show_waiting_threads(),
        Some(_) => {
            let steps = debugger.timeline.now();
            debugger.say(format!("{steps} ops have run."));
            Ok(())
        }
        None => Err(format!(
            "`info` knows {}.{}",
            TOPICS.join(", "),
            suggestion(topic, TOPICS)
        )),
    }
}

fn help(debugger: &mut Debugger<'_>, word: &str) -> Answer {
    let shown = if word.is_empty() {
        COMMANDS
    } else {
        std::slice::from_ref(find(word)?)
    };
    for command in shown {
        debugger.say(command.describe());
    }
    if shown
        .iter()
        .any(|command| command.usage.contains("CONDITION"))
    {
        debugger.say(
            "A condition is like `%i == 3 && %x != poison`, and may name thread, block, warp and \
             lane.",
        );
    }
    Ok(())
}
