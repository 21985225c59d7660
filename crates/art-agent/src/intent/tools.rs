//! The tools on offer. `a/b` and `a.b` are two spellings of one tool.

use std::collections::HashMap;

use serde_json::Value;

const DEFAULTS: [&str; 3] = ["context.fts_search", "context.memory_search", "jira.jira_search"];

#[derive(Clone, Debug)]
pub(super) struct Tools<'a> {
    pub(super) offered: Vec<Tool<'a>>,
    /// Whether the request left the choice of tools to us.
    pub(super) are_defaults: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Tool<'a> {
    /// The spelling that the caller is likeliest to know: the catalog's, else the dotted one.
    pub(super) name: &'a str,
    pub(super) identity: String,
    pub(super) catalog_line: Option<&'a str>,
}

impl<'a> Tools<'a> {
    pub(super) fn new(listed: Option<&'a [Value]>, catalog: &'a [Value]) -> Self {
        let lines = catalog.iter().filter_map(Value::as_str).map(|line| line.trim_start_matches(['-', ' ']));
        let lines: HashMap<_, _> = lines.map(|line| (identity(leading_name(line)), line)).collect();
        let names: Vec<_> = match listed {
            Some(names) => names.iter().filter_map(Value::as_str).filter(|name| !name.trim().is_empty()).collect(),
            None => DEFAULTS.into(),
        };
        let mut offered = Vec::<Tool>::new();
        let mut places = HashMap::new();
        for name in names {
            let identity = identity(name);
            let catalog_line = lines.get(&identity).copied();
            let place = *places.entry(identity.clone()).or_insert(offered.len());
            let rank = |name: &str| (catalog_line.map(leading_name) == Some(name), !name.contains('/'));
            match offered.get_mut(place) {
                Some(known) if rank(name) > rank(known.name) => known.name = name,
                Some(_) => {}
                None => offered.push(Tool { name, identity, catalog_line }),
            }
        }
        Self { offered, are_defaults: listed.is_none() }
    }

    /// The tool whose name `text` is or begins with.
    pub(super) fn named_by(&self, text: &str) -> Option<&Tool<'a>> {
        let find = |wanted: String| self.offered.iter().find(|tool| tool.identity == wanted);
        find(identity(text)).or_else(|| find(identity(leading_name(text))))
    }
}

impl Tool<'_> {
    pub(super) fn is_search(&self) -> bool {
        self.identity.contains("search")
    }

    pub(super) fn is_jira_search(&self) -> bool {
        self.identity.ends_with("jira_search")
    }
}

/// The same for every spelling of a name.
pub(super) fn identity(name: &str) -> String {
    name.trim().to_lowercase().replace('/', ".")
}

pub(super) fn leading_name(text: &str) -> &str {
    let end = text.find(|c: char| !c.is_alphanumeric() && !"._-/".contains(c)).unwrap_or(text.len());
    text[..end].trim_end_matches(['.', '-'])
}
