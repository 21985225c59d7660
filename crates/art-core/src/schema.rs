//! JSON Schemas that can check a value.

use std::{fmt, sync::Arc};

use serde_json::Value;

type Check = dyn Fn(&Value) -> Result<(), String> + Send + Sync;

/// A JSON Schema together with its validator. Cheap to clone.
#[derive(Clone)]
pub struct Schema {
    json: Arc<Value>,
    check: Arc<Check>,
}

impl Schema {
    /// A schema with a validator of your own, which says in words what is wrong with a value.
    pub fn with_check(json: Value, check: impl Fn(&Value) -> Result<(), String> + Send + Sync + 'static) -> Self {
        Self { json: Arc::new(json), check: Arc::new(check) }
    }

    /// The schema as it is sent to a provider.
    pub fn json(&self) -> &Value {
        &self.json
    }

    /// Checks a value. The error is written for a model to correct its output by.
    pub fn check(&self, value: &Value) -> Result<(), String> {
        (self.check)(value)
    }
}

#[cfg(feature = "schema")]
impl Schema {
    /// Compiles a JSON Schema. References to other documents are refused, never fetched.
    pub fn compile(json: Value) -> crate::Result<Self> {
        const FAULTS_SHOWN: usize = 5;
        fn describe(fault: jsonschema::ValidationError<'_>) -> String {
            const FAULT_CHARS: usize = 300;
            let full = fault.to_string();
            let words = if full.len() > FAULT_CHARS { fault.masked().to_string() } else { full };
            match fault.instance_path().as_str() {
                "" => words,
                path => format!("at {path}: {words}"),
            }
        }
        let validator = jsonschema::validator_for(&json).map_err(|error| {
            crate::Error::new(crate::ErrorKind::InvalidConfig, format!("not a valid JSON Schema: {}", describe(error)))
        })?;
        Ok(Self::with_check(json, move |value| {
            if validator.is_valid(value) {
                return Ok(());
            }
            let faults = validator.iter_errors(value).take(FAULTS_SHOWN).map(describe);
            Err(faults.collect::<Vec<_>>().join("; "))
        }))
    }

    /// The schema of a Rust type. A value passes if it matches the schema and deserialises as `T`.
    pub fn of<T: schemars::JsonSchema + serde::de::DeserializeOwned>() -> Self {
        let settings = schemars::generate::SchemaSettings::draft2020_12().with(|settings| {
            settings.meta_schema = None;
            settings.inline_subschemas = true;
        });
        let json = settings.into_generator().into_root_schema_for::<T>().to_value();
        // Only a hand-written `JsonSchema` can fail to compile; every value then gets that as its fault.
        let compiled = Self::compile(json.clone());
        Self::with_check(json, move |value| {
            compiled.as_ref().map_err(ToString::to_string)?.check(value)?;
            T::deserialize(value).map(drop).map_err(|error| error.to_string())
        })
    }
}

impl fmt::Debug for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Schema").field(&self.json).finish()
    }
}
