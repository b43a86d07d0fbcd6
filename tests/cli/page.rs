//! `--html`, in a headless browser.

use serde_json::json;

use crate::browser::{Opening, assert_opens_with, assert_shows};
use crate::{Folder, has_mlir, pair};

/// A folder with the page of a run that ends with this status.
#[track_caller]
fn page_of(program: &str, flags: &str, status: i32) -> Folder {
    let folder = Folder::with(program);
    let finished = folder.mliri(&format!("run a.mlir --html a.html {flags}"));
    assert_eq!(finished.status, status, "{}", finished.stderr);
    folder
}

#[test]
fn a_kernel_has_keys_a_slider_lanes_grids_and_its_fault() {
    let folder = page_of(include_str!("../../examples/race.mlir"), "", 3);
    let script = "
        const fault = [texts('.outcome'), texts('.blamed .number'), texts('.noted .number'), texts('.grid td').length];
        press('Home'); press('ArrowRight'); press('ArrowRight'); press('ArrowLeft');
        const stepped = [shown(), texts('.line.here .values')];
        const slider = document.querySelector('[type=range]');
        slider.value = 16;
        slider.dispatchEvent(new Event('input'));
        return [fault, stepped, texts('.results .lane span'), texts('.line.here .values'), texts('.line.here .count')];";
    let squares = ["0", "1", "4", "9", "16", "25", "36", "49"];
    let fault = json!([["data-race"], ["12"], ["5", "13"], 8]);
    let expected = json!([
        fault,
        ["4; %c8 = 8", ["%c8 = 8"]],
        squares,
        ["%square = 9"],
        ["8"]
    ]);
    assert_shows(&folder, script, expected);
}

#[test]
fn the_link_to_poison_leads_to_the_call_that_made_it() {
    let folder = page_of(include_str!("pages/poisonloop.mlir"), "", 3);
    let script = "follow('the poison was made here'); return [shown(), texts('.caller')];";
    let step = "2; %s = poison; %a = 2000000000; %b = 2000000000";
    assert_shows(&folder, script, json!([step, ["@main:8"]]));
}

#[test]
fn the_link_to_poison_leads_into_a_body_to_the_element_that_made_it() {
    let program = "func.func @main() {
        %t = arith.constant dense<[1, 100, 3]> : tensor<3xi8>
        %c1 = arith.constant 1 : index
        %twice = linalg.map ins(%t : tensor<3xi8>) outs(%t : tensor<3xi8>) (%x: i8, %old: i8) {
          %y = arith.addi %x, %x overflow<nsw> : i8
          linalg.yield %y : i8
        }
        %e = tensor.extract %twice[%c1] : tensor<3xi8>
        %q = arith.divsi %e, %e : i8
        return
      }";
    let script = "follow('the poison was made here'); return shown();";
    assert_shows(
        &page_of(program, "", 3),
        script,
        json!("5; %y = poison; %x = 100"),
    );
}

#[test]
fn the_links_of_a_race_lead_to_its_two_accesses() {
    let folder = page_of(include_str!("pages/race2.mlir"), "", 3);
    let script = "return ['the earlier write', 'races with', 'was allocated'].map((words) => (follow(words), shown()));";
    let access = |thread| {
        format!(
            "10; thread ({thread}, 0, 0) of block (0, 0, 0); %t = {thread}; %cells = memref(&%cells); %slot = 0"
        )
    };
    let expected = json!([access(0), access(7), "6; %cells = memref(&%cells)"]);
    assert_shows(&folder, script, expected);
}

#[test]
fn the_links_of_a_use_after_free_lead_to_that_allocation() {
    let program = "func.func @make(%n: index) -> memref<?xi8> {
        %m = memref.alloc(%n) : memref<?xi8>
        return %m : memref<?xi8>
      }
      func.func @drop(%m: memref<?xi8>, %n: index) {
        memref.dealloc %m : memref<?xi8>
        return
      }
      func.func @main() {
        %c1 = arith.constant 1 : index
        %c2 = arith.constant 2 : index
        %a = call @make(%c2) : (index) -> memref<?xi8>
        %b = call @make(%c1) : (index) -> memref<?xi8>
        call @drop(%a, %c2) : (memref<?xi8>, index) -> ()
        call @drop(%b, %c1) : (memref<?xi8>, index) -> ()
        %x = memref.load %a[%c1] : memref<?xi8>
        return
      }";
    let script = "return ['was allocated', 'was freed'].map((words) => (follow(words), texts('.caller')[0]));";
    assert_shows(
        &page_of(program, "", 3),
        script,
        json!(["@main:12", "@main:14"]),
    );
}

#[test]
fn a_step_that_the_report_names_is_kept_between_the_two_ends() {
    let folder = page_of(include_str!("pages/gap.mlir"), "", 3);
    let script =
        "follow('the poison was made here'); return [shown(), location.hash, texts('.omissions')];";
    let omissions = ["Steps 1000 to 1957, 2023 to 3009 are left out."];
    let expected = json!(["10; %bad = poison; %big = 2000000000", "#2006", omissions]);
    assert_shows(&folder, script, expected);
}

#[test]
fn the_values_beside_the_source_are_those_of_this_call() {
    let folder = page_of(include_str!("pages/fact.mlir"), "", 0);
    let values = [
        "%n = 3",
        "%one = 1",
        "%done = 0",
        "%m = 2",
        "%f = 2",
        "%p = 6",
    ];
    let script = "return texts('.values span');";
    assert_opens_with(&folder, Opening::At("#25"), script, json!(values));
    let values = [
        "%n = 4",
        "%one = 1",
        "%done = 0",
        "%m = 3",
        "%f = 6",
        "%p = 24",
    ];
    assert_opens_with(&folder, Opening::At("#28"), script, json!(values));
}

#[test]
fn the_values_of_a_call_outlast_a_gap_and_those_of_an_iteration_do_not() {
    let folder = page_of(include_str!("pages/gap.mlir"), "", 3);
    let script = "return texts('.values span').slice(4);";
    let values = ["%z = 0", "%bad = poison", "%j = 502"];
    assert_opens_with(&folder, Opening::At("#3011"), script, json!(values));
}

#[test]
fn lanes_are_those_of_this_iteration() {
    let folder = page_of(include_str!("pages/lanes.mlir"), "", 0);
    let script = "
        const rows = [];
        for (let count = 0; count < 4; count += 1) {
          if (count > 0) all('.line')[11].click();
          rows.push(texts('.results .lane span').join(' '));
        }
        return rows;";
    let rows = ["0 - - -", "100 100 - -", "100 100 - -", "200 200 200 -"];
    assert_opens_with(&folder, Opening::At("#9"), script, json!(rows));
}

#[test]
fn an_op_on_whole_tensors_is_one_step() {
    let script = "
        const results = () => [shown().split(';')[0], texts('.results td').length, texts('.results td')[255]];
        press('End'); press('ArrowLeft');
        const second = results();
        press('ArrowLeft');
        return [all('[type=range]')[0].max, results(), second];";
    let products = include_str!("pages/mm32.mlir");
    let expected = json!(["4", ["4", 256, "64.0"], ["5", 256, "2048.0"]]);
    assert_shows(&page_of(products, "", 0), script, expected);
    // These run their bodies at each element.
    let sums = products.replace("matmul", "add").replace("16x16", "32x32");
    let expected = json!(["4", ["4", 1024, "4.0"], ["5", 1024, "6.0"]]);
    assert_shows(&page_of(&sums, "", 0), script, expected);
}

#[test]
fn warnings_results_and_output_are_at_the_top() {
    let folder = page_of(include_str!("pages/warn.mlir"), "--leaks", 0);
    let script = "
        follow('never freed');
        return [texts('.warning .message'), texts('.ending'), texts('.output pre'), shown()];";
    let warnings = [
        "the printed value is poison",
        "the poison was made here: a poison constant",
        "16 bytes in 1 allocation from here were never freed",
    ];
    let result =
        "returned [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, poison, 13, 14, 15] : vector<16xi32>";
    let expected = json!([warnings, [result], ["poison"], "4; %m = memref(&%m)"]);
    assert_shows(&folder, script, expected);
}

#[test]
fn a_grid_has_indices_and_a_choice_of_slice() {
    let folder = page_of(include_str!("pages/warn.mlir"), "", 0);
    let script = "
        const rows = () => all('.grid tr').map((row) => [...row.cells].map((cell) => cell.textContent).join(' '));
        const first = rows();
        choose('.slice select', 1);
        return [first, rows()];";
    let expected = json!([[" 0 1", "0 1 2", "1 3 4"], [" 0 1", "0 5 6", "1 7 8"]]);
    assert_opens_with(&folder, Opening::At("#5"), script, expected);
}

#[test]
fn a_large_memref_shows_the_element_that_is_accessed() {
    let program = "func.func @main() {
        %i = arith.constant 70 : index
        %m = memref.alloc() : memref<100x100xindex>
        memref.store %i, %m[%i, %i] : memref<100x100xindex>
        return
      }";
    let script = "return [texts('td.here'), texts('.value > .faint')];";
    let expected = json!([["70"], ["only [64:80, 64:80] of 100x100 is kept"]]);
    assert_opens_with(
        &page_of(program, "", 0),
        Opening::At("#2"),
        script,
        expected,
    );
}

#[test]
fn a_long_file_has_its_functions_their_headers_and_marks_where_it_is_cut() {
    let function = |name: &str, length: usize| {
        let ops = (0..length).map(|number| format!("  %c{number} = arith.constant 1 : i8\n"));
        format!(
            "func.func @{name}() {{\n{}  return\n}}\n",
            String::from_iter(ops)
        )
    };
    let folder = page_of(&(function("unused", 100) + &function("main", 2500)), "", 0);
    let script = "
        press('End');
        choose('.functions', 2);
        return [texts('.functions option'), texts('.line.header .text'), texts('.cut'), shown()];";
    let expected = json!([
        ["2 functions", "@unused (not called)", "@main (2,501 ops)"],
        ["func.func @unused() {", "func.func @main() {"],
        ["⋯ 101 lines left out", "⋯ 497 lines left out"],
        "105; %c0 = 1"
    ]);
    assert_shows(&folder, script, expected);
}

#[test]
fn the_users_own_line_stands_beside_its_ops() {
    let folder = Folder::with(
        "func.func @main() {
           %x = arith.constant 3 : i8 loc(\"kernel.py\":2:4)
           %y = arith.addi %x, %x : i8 loc(\"kernel.py\":2:8)
           return loc(\"gone.py\":9:1)
         }",
    );
    folder.write("kernel.py", "def f():\n    y = 3 + 3\n");
    folder.mliri("run a.mlir --html a.html").results();
    let script = "
        const first = texts('.detail .origin');
        press('End');
        return [texts('.source .origin'), first, texts('.detail .origin')];";
    let line = "kernel.py:2  y = 3 + 3";
    assert_shows(&folder, script, json!([[line], [line], ["gone.py:9"]]));
}

#[test]
fn both_sides_open_where_they_part_and_step_together() {
    let folder = pair(
        include_str!("sessions/sum.mlir"),
        include_str!("sessions/sum-after.mlir"),
    );
    assert_eq!(
        folder
            .mliri("diff a.mlir b.mlir --arg 4 --html a.html")
            .status,
        1
    );
    let script = "
        const both = () => [shown('.before'), shown('.after')];
        const opened = both();
        press('ArrowRight');
        const together = [...both(), location.hash];
        all('.together')[0].click();
        press('Home');
        return [opened, together, both(), texts('.changed .number')];";
    let sums = [
        "7; %next = 2; %sum = 0; %term = 2",
        "7; %next = 1; %sum = 0; %term = 1",
    ];
    let expected = json!([
        ["6; %term = 2; %i = 1; %c2 = 2", "6; %term = 1; %i = 1"],
        [sums[0], sums[1], "#8,8"],
        [sums[0], "2; %c0 = 0"],
        ["6", "6"]
    ]);
    assert_shows(&folder, script, expected);
}

#[test]
fn the_page_of_a_bisection_opens_in_the_change_and_colours_it() {
    if !has_mlir() {
        return;
    }
    let folder = Folder::with(include_str!("../../docs/peeling.mlir"));
    let line =
        "bisect a.mlir --out-dir . --html a.html -- --cse --scf-for-loop-peeling=peel-front=true";
    assert_eq!(folder.mliri(line).status, 1);
    let script = "
        const colour = (selector) => getComputedStyle(all(selector)[0]).backgroundColor;
        const colours = new Set(['.after .changed:not(.here)', '.after .line.header', '.added'].map(colour));
        return [texts('.detail h2'), texts('.results .binding'), colours.size];";
    // The loop has no iteration, but its peeled copy has one.
    let ops = ["scf.for in @sum_range", "arith.addi in @sum_range"];
    assert_shows(
        &folder,
        script,
        json!([ops, ["%0 = 0 : index", "%3 = 7 : index"], 2]),
    );
}

#[test]
fn nothing_is_cut_off_in_a_narrow_window_or_a_wide_one() {
    let single = page_of(include_str!("../../examples/race.mlir"), "", 3);
    let both = pair(
        include_str!("sessions/sum.mlir"),
        include_str!("sessions/sum-after.mlir"),
    );
    assert_eq!(
        both.mliri("diff a.mlir b.mlir --arg 4 --html a.html")
            .status,
        1
    );
    let script = "
        press('ArrowLeft');
        const box = (node) => node.getBoundingClientRect();
        const sticksOut = (node) => box(node).right > box(node.closest('.source, .detail')).right;
        const isHidden = (line) => box(line).top < box(line.parentElement).top || box(line).bottom > box(line.parentElement).bottom;
        return {
          cut: all('.text, .values span, .binding').filter(sticksOut).length,
          hidden: all('.line.here').filter(isHidden).length,
          scrolls: document.documentElement.scrollWidth > innerWidth,
          isRoomy: all('.body').every((body) => box(body).width > 300),
        };";
    let expected = json!({ "cut": 0, "hidden": 0, "scrolls": false, "isRoomy": true });
    for (folder, width) in [(&single, 390), (&single, 1280), (&both, 390), (&both, 1280)] {
        assert_opens_with(folder, Opening::InFrame(width), script, expected.clone());
    }
}

#[test]
fn text_stays_text() {
    let markup = "</script><img src=x><!-- &amp;";
    let program = format!(
        "func.func @\"{markup}\"() {{\n  %no = arith.constant false\n  cf.assert %no, \"{markup}\"\n  return\n}}"
    );
    let script = format!(
        "const markup = {};
         return [document.images.length, ...['h1', '.text', '.detail h2'].map((part) => texts(part)[0].includes(markup))];",
        json!(markup).to_string().replace('<', "\\u003c")
    );
    assert_shows(
        &page_of(&program, "", 6),
        &script,
        json!([0, true, true, true]),
    );
}

#[test]
fn a_long_run_gives_a_small_page_that_says_what_it_left_out() {
    let folder = page_of(include_str!("sessions/long.mlir"), "--arg 50000", 0);
    let page = std::fs::read_to_string(folder.path("a.html")).unwrap();
    assert!(page.len() < 600_000, "{}", page.len());
    assert!(page.contains("Steps 1000 to 99004 are left out"));
}

#[test]
fn a_file_that_does_not_parse_is_shown_with_its_error() {
    let folder = page_of("func.func @main() {\n  %x = arith.addi %y,\n}", "", 2);
    let script = "return [texts('.outcome'), texts('.text').length, texts('.blamed .text')];";
    assert_shows(
        &folder,
        script,
        json!([["invalid"], 3, ["%x = arith.addi %y,"]]),
    );
}

#[test]
fn a_page_that_cannot_be_written_is_a_failure() {
    Folder::with(include_str!("../../examples/loop.mlir"))
        .mliri("run a.mlir --html .")
        .assert_failure(2, "invalid", "cannot write");
}
