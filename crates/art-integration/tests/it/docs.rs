//! The docs' blocks of configuration and of stored data are read as they stand. Those of Rust are doctests.

use art_core::journal::Record;
use art_runtime::{Config, Runtime};

fn first_block<'a>(page: &'a str, language: &str) -> &'a str {
    page.split_once(&format!("```{language}\n")).unwrap().1.split_once("```").unwrap().0
}

#[test]
fn each_configuration_makes_a_runtime() {
    for page in [include_str!("../../../../docs/configuration.md"), include_str!("../../../../docs/mcp.md")] {
        let config = Config::parse(first_block(page, "toml"), [("", ""); 0]).unwrap();
        assert!(!config.mcp.is_empty());
        Runtime::new(config).unwrap();
    }
}

#[test]
fn the_record_opens() {
    let json = first_block(include_str!("../../../../docs/durability.md"), "json").trim();
    assert_eq!(Record::from_json(json).unwrap().to_json().unwrap(), json);
}
