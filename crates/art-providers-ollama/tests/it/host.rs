use art_core::ErrorKind;
use art_providers_ollama::base_url_from_host;

#[test]
fn every_spelling_of_the_host_gives_a_url() {
    for (value, url) in [
        ("", "http://127.0.0.1:11434"),
        ("box", "http://box:11434"),
        (" \"box:8080\" ", "http://box:8080"),
        (":8080", "http://127.0.0.1:8080"),
        ("0.0.0.0:8080", "http://127.0.0.1:8080"),
        ("::", "http://[::1]:11434"),
        ("[::]:8080", "http://[::1]:8080"),
        ("2001:db8::7", "http://[2001:db8::7]:11434"),
        ("[2001:db8::7]", "http://[2001:db8::7]:11434"),
        ("http://box", "http://box:80"),
        ("https://box", "https://box:443"),
        ("box/ollama/", "http://box:11434/ollama"),
        ("https://me:word@box:8443/a/b", "https://me:word@box:8443/a/b"),
    ] {
        assert_eq!(base_url_from_host(value).unwrap(), url, "{value}");
    }
}

#[test]
fn a_bad_host_is_refused_without_showing_its_password() {
    for value in ["me:hunter2@box:99999", "box:port", "ftp://box"] {
        let error = base_url_from_host(value).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidConfig);
        assert!(error.message().contains("OLLAMA_HOST") && !error.message().contains("hunter2"), "{error}");
    }
}
