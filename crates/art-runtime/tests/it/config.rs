use art_core::{ErrorKind, Secret};
use art_runtime::{Config, decode_text};

use crate::runtime;

#[test]
fn a_mistake_is_named_with_its_line_and_never_with_the_lines_text() {
    let cases = [
        ("\n\nmodle = \"a:b\"", "line 3: unknown key `modle`; the nearest known key is `model`"),
        (
            "[providers.lab]\nkind = \"ollama\"\napi_key = \"hush\"",
            "line 3: unknown key `api_key`; the nearest known key is `api_key_env`",
        ),
        ("[mcp.x]\ncomand = \"a\"", "line 2: unknown key `comand`; the nearest known key is `command`"),
        ("redis_url = \"hush", "line 1"),
        ("[providers.ollama]\nmax_parallel = 0", "line 2"),
        ("model = \"gpt\"", "PROVIDER:MODEL"),
        ("\nsystem =\u{a0}\"hush\"", "a no-break or invisible space"),
        ("system = “hush”", "a curly quote"),
        ("[providers.lab]\nlocal = true", "[providers.lab] needs a `kind`"),
        ("[providers.lab]\nkind = \"llama\"", "unknown kind `llama`"),
        ("[providers.ollama.headers_env]\nx-token = \"TOKEN\"", "TOKEN, which is not set"),
    ];
    for (toml, words) in cases {
        let error = runtime(toml, &[]).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidConfig);
        assert!(error.message().contains(words) && !error.message().contains("hush"), "{error}");
    }
    assert!(runtime("fallback = [\"olama:m\"]", &[]).unwrap_err().message().contains("`ollama`"));
}

#[test]
fn the_environment_beats_the_file() {
    let toml = "model = \"ollama:a\"\n[providers.ollama]\nbase_url = \"http://file\"";
    let url =
        |variables| runtime(toml, variables).unwrap().provider("ollama").unwrap().options.base_url.clone().unwrap();
    assert_eq!(url(&[("OLLAMA_BASE_URL", " ")]), "http://file");
    assert_eq!(url(&[("OLLAMA_HOST", "0.0.0.0:9")]), "http://127.0.0.1:9");
    assert_eq!(url(&[("OLLAMA_HOST", "0.0.0.0:9"), ("OLLAMA_BASE_URL", "http://base")]), "http://base");
    assert_eq!(runtime(toml, &[("ART_MODEL", "ollama:b")]).unwrap().default_model().unwrap().model_id(), "b");
}

#[test]
fn a_vendors_key_goes_to_no_other_host() {
    let toml = r#"
        providers.lab = { kind = "openai-compatible", base_url = "http://lab/v1" }
        providers.keyed = { kind = "openai-compatible", base_url = "http://lab/v1", api_key_env = "LAB_KEY" }
        providers.second = { kind = "anthropic" }
    "#;
    let variables = [
        ("OPENAI_API_KEY", "hush"),
        ("OPENAI_BASE_URL", "http://env/v1"),
        ("ANTHROPIC_API_KEY", "a"),
        ("GOOGLE_API_KEY", "g"),
    ];
    let runtime = runtime(toml, &variables).unwrap();
    let key = |name| {
        runtime.provider(name).map(|it| (it.options.api_key.as_ref().map(Secret::expose), it.lacks_key)).unwrap()
    };
    let keys = ["lab", "keyed", "second", "google", "groq"].map(key);
    assert_eq!(keys, [(None, false), (None, true), (Some("a"), false), (Some("g"), false), (None, true)]);
    assert_eq!(runtime.provider("lab").unwrap().options.base_url.as_deref(), Some("http://lab/v1"));
    assert!(!format!("{:?} {:?}", runtime.config(), runtime.providers()).contains("hush"));
}

#[test]
fn a_file_reads_the_same_however_an_editor_saved_it() {
    let (folder, text) = (tempfile::tempdir().unwrap(), "# é\r\nsystem = \"é\"");
    let utf16 = [0xff, 0xfe].into_iter().chain(text.encode_utf16().flat_map(u16::to_le_bytes)).collect();
    for bytes in [text.into(), format!("\u{feff}{text}").into_bytes(), utf16] {
        let file = folder.path().join("art.toml");
        std::fs::write(&file, bytes).unwrap();
        assert_eq!(Config::load(Some(&file)).unwrap().system.as_deref(), Some("é"));
    }
    assert!(decode_text("it", b"a\n\xe9").unwrap_err().message().contains("line 2"));
    assert!(decode_text("it", b"a\n\0").unwrap_err().message().contains("the NUL in line 2"));
    assert!(Config::load(Some(&folder.path().join("absent.toml"))).unwrap_err().message().contains("absent.toml"));
}
