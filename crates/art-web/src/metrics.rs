//! Numbers in Prometheus's text format.

use std::fmt;

use axum::{
    http::header,
    response::{IntoResponse, Response},
};

/// The numbers of one scrape.
#[derive(Clone, Debug, Default)]
pub struct Metrics {
    families: Vec<Family>,
}

#[derive(Clone, Debug)]
struct Family {
    name: &'static str,
    help: &'static str,
    kind: &'static str,
    samples: String,
}

impl Metrics {
    pub fn counter(&mut self, name: &'static str, help: &'static str, labels: &[(&'static str, &str)], value: f64) {
        self.family(name, help, "counter").push("", labels, value);
    }

    pub fn gauge(&mut self, name: &'static str, help: &'static str, labels: &[(&'static str, &str)], value: f64) {
        self.family(name, help, "gauge").push("", labels, value);
    }

    pub fn histogram(&mut self, name: &'static str, help: &'static str, buckets: &[(f64, u64)], sum: f64, count: u64) {
        let family = self.family(name, help, "histogram");
        for (bound, within) in buckets {
            family.push("_bucket", &[("le", &bound.to_string())], *within as f64);
        }
        family.push("_bucket", &[("le", "+Inf")], count as f64);
        family.push("_sum", &[], sum);
        family.push("_count", &[], count as f64);
    }

    fn family(&mut self, name: &'static str, help: &'static str, kind: &'static str) -> &mut Family {
        let index = self.families.iter().position(|family| family.name == name).unwrap_or_else(|| {
            self.families.push(Family { name, help, kind, samples: String::new() });
            self.families.len() - 1
        });
        &mut self.families[index]
    }

    pub fn to_response(&self) -> Response {
        ([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], self.to_string()).into_response()
    }
}

impl Family {
    fn push(&mut self, suffix: &str, labels: &[(&str, &str)], value: f64) {
        let pairs = labels.iter().map(|(name, value)| format!("{name}=\"{}\"", escaped(value).replace('"', "\\\"")));
        let pairs = pairs.collect::<Vec<_>>().join(",");
        let labels = if pairs.is_empty() { pairs } else { format!("{{{pairs}}}") };
        self.samples.push_str(&format!("{}{suffix}{labels} {value}\n", self.name));
    }
}

fn escaped(text: &str) -> String {
    text.replace('\\', "\\\\").replace('\n', "\\n")
}

impl fmt::Display for Metrics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.families.iter().try_for_each(|Family { name, help, kind, samples }| {
            write!(f, "# HELP {name} {}\n# TYPE {name} {kind}\n{samples}", escaped(help))
        })
    }
}
