use crate::support::Project;

#[test]
fn init_gives_a_suite_that_passes_offline_and_overwrites_nothing() {
    let project = Project::new();
    project.write("app/traces/.gitattributes", "*.bin binary");
    insta::assert_snapshot!(project.run("init app").exits(0).shown());
    project.run("run app/suites").exits(0).says("2/2");
    assert!(project.read("app/traces/.gitattributes").starts_with("*.bin binary\n*.db "));

    let files = project.files();
    project.run("init app").exits(2).says("starter.yaml is already there");
    assert!(project.files() == files);
}

#[test]
fn the_schema_accepts_every_shipped_suite_and_rejects_an_unknown_key() {
    let project = Project::new();
    let schema = jsonschema::validator_for(&project.run("schema").exits(0).json()).unwrap();
    let files = project.copy("suites").copy("fixtures").files();
    let suites = files.iter().filter(|(name, _)| name.contains("suites/") && name.ends_with(".yaml"));
    for (name, text) in suites {
        let suite: serde_json::Value = serde_saphyr::from_slice(text).unwrap();
        assert_eq!(schema.validate(&suite).map_err(|error| error.to_string()), Ok(()), "{name}");
    }
    assert!(!schema.is_valid(&serde_json::json!({"modle": "a/b"})));
}

#[test]
fn completions_name_the_flags() {
    Project::new().run("completions bash").exits(0).says("--rerecord");
}

#[test]
fn colour_follows_the_usual_variables() {
    let project = Project::new();
    project.run("init").exits(0);
    project.run_with("run", &[("CLICOLOR_FORCE", "1")]).says("\u{1b}[");
    project.run_with("run", &[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")]).never_says("\u{1b}[");
}

#[test]
fn a_trace_file_and_a_baseline_of_format_1_replay() {
    let project = Project::new();
    let report = project.copy("fixtures/format-1").run("run fixtures/format-1/suites --json").exits(0).json();
    let figures = |result: &serde_json::Value| {
        format!(
            "{} {} {} {}\n",
            result["variant"], result["usage"], result["cost_usd"], result["trials"][0]["output"]
        )
    };
    insta::assert_snapshot!(report["results"].as_array().unwrap().iter().map(figures).collect::<String>());
}
