#![no_main]

libfuzzer_sys::fuzz_target!(|log: &str| {
    mliri_conformance::read_log(log, None)
        .into_iter()
        .flat_map(|log| log.stages)
        .for_each(|stage| mliri_fuzz::parse_and_run(stage.text));
});
