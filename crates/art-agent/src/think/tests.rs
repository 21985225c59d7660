use proptest::{prelude::*, test_runner::RngSeed};

use super::*;

fn split<'a>(starts_inside: bool, pieces: impl IntoIterator<Item = &'a str>) -> (String, Vec<String>) {
    let mut splitter = ThinkSplitter::new(starts_inside);
    let mut streamed: String = pieces.into_iter().map(|piece| splitter.push(piece).visible).collect();
    let (last, whole) = splitter.finish();
    streamed += &last.visible;
    assert_eq!(streamed, whole.visible, "the deltas must add up to the visible text");
    (streamed, whole.blocks.into_iter().map(|(_, text)| text).filter(|text| !text.is_empty()).collect())
}

#[test]
fn tags_follow_the_rules() {
    let cases: [(&str, &str, &[&str]); 8] = [
        ("<think> a </think> 1 < 2 ", "1 < 2", &["a"]),
        ("x<thinking>a</thinking>y<think>b</think>z", "xyz", &["a", "b"]),
        ("x <think>never closed", "x", &["never closed"]),
        ("stray </think> stays", "stray </think> stays", &[]),
        ("<THINK>a</THINK>", "<THINK>a</THINK>", &[]),
        ("<think>a<think>b</think>c</think>", "c</think>", &["a<think>b"]),
        ("<think>a</thinking>b</think><think> </think>", "", &["a</thinking>b"]),
        ("ends in <thi", "ends in <thi", &[]),
    ];
    for (reply, visible, blocks) in cases {
        let (got, hidden) = split(false, [reply]);
        assert_eq!((got.as_str(), hidden), (visible, blocks.iter().map(|it| it.to_string()).collect()), "{reply}");
    }
}

#[test]
fn a_reply_can_start_inside_a_block() {
    for reply in ["hm</think>yes", "hm</thinking>yes", "\n<think>hm</think>yes"] {
        assert_eq!(split(true, [reply]), ("yes".into(), vec!["hm".into()]), "{reply}");
    }
}

#[test]
fn white_space_before_many_brackets_is_read_once() {
    let blank = " ".repeat(100_000);
    let brackets = "<".repeat(100_000);
    let began = std::time::Instant::now();
    assert_eq!(split(false, ["<think>", &blank, &brackets]), (String::new(), vec![brackets.clone()]));
    assert_eq!(split(true, [&*blank, &brackets]), (String::new(), vec![brackets.clone()]));
    assert_eq!(split(false, ["<think>", &blank, "</think>", &brackets]), (brackets.clone(), vec![]));
    assert!(began.elapsed().as_secs() < 20);
}

/// The visible text, which must be the same for the whole reply, for each cut in two, and letter by letter.
fn visible(reply: &str) -> String {
    let whole = split(false, [reply]);
    for (at, _) in reply.char_indices() {
        assert_eq!(split(false, [&reply[..at], &reply[at..]]), whole, "{reply:?} cut at {at}");
    }
    assert_eq!(split(false, reply.split_inclusive(|_| true)), whole, "{reply:?}");
    whole.0
}

const QUOTES: &[&str] = &[
    "It opens with `<think>` and the parser drops it.",
    "Both `<think>` and `</think>`, or `<thinking>a</thinking>`.",
    "Two `<think>`s, (`<think>`), **`<think>`** and 用`<think>`标签",
    "Padded: ` <think> ` and ` </think> `.",
    "Use ``a ` <think> b`` or `` `<think>` `` and `</think>`.",
    "```<think>``` is inline.",
    "Call `re.sub(\"<think>.*?</think>\", \"\", text)` on it.",
    "```python\nre.sub(\"<think>.*?</think>\", \"\", text)\n\n<think>\n```",
    "~~~ a`b\r\n```\r\n<think>\r\n~~~",
    "````md\n```\n<think>\n```\n<think>\n````",
    "```\n``` no end\n    ```\n- ```\n<think>\n```",
    "1. Do:\n   - ```xml\n     <think>\n\n     ```",
    "> ```\n> <think>\n> ```",
];
const STRAYS: &[&str] = &["Press the ` key.", "It`s so.", "An `open one", "Two `` of them.", "Escaped \\`a."];
const THOUGHTS: &[&str] = &[
    "secret",
    "secret `x` secret",
    "`secret`",
    "secret `.x`",
    "secret ` secret",
    "secret`s",
    "\nsecret\n```\nsecret",
    "secret\n~~~\nsecret\n\n`secret",
    "secret `</think>` secret `<think>a</think>` secret",
];

#[test]
fn a_tag_that_is_quoted_as_code_stays() {
    let loose = ["A span `over\ntwo <think> lines` is code.", "` a <think> b `.", "Cut off:\n```\n<think>"];
    for reply in QUOTES.iter().chain(&loose) {
        assert_eq!(visible(reply), *reply);
    }
}

#[test]
fn ui_metadata_that_is_quoted_as_code_stays() {
    let answer = "Write `<ui_metadata>`:\n```\n<ui_metadata>1</ui_metadata>\n```";
    let mut splitter = ThinkSplitter::new(false).hiding_ui_metadata();
    splitter.push(&format!("{answer}\n<ui_metadata>2</ui_metadata>"));
    assert_eq!(splitter.finish().1, Split { visible: answer.into(), blocks: vec![(&UI_METADATA, "2".into())] });
}

#[test]
fn code_that_has_ended_quotes_nothing() {
    for code in ["`a`", "``a`b``", "```a```", "```\na\n```", "~~~\na\n~~~~\n", "~~a~~", "`a\n\n", "`C:\\`"] {
        assert_eq!(visible(&format!("{code}<think>`b` c</think>d")), format!("{code}d"));
    }
}

#[test]
fn a_stray_backtick_shows_no_thinking_and_hides_no_answer() {
    for (stray, gap) in STRAYS.iter().flat_map(|stray| [" ", "\n"].map(|gap| (stray, gap))) {
        for thought in THOUGHTS {
            let reply = format!("{stray}{gap}<think>{thought}</think> Use `y`.");
            assert_eq!(visible(&reply), format!("{stray}{gap} Use `y`."), "{reply:?}");
        }
        assert_eq!(visible(&format!("{stray}{gap}<think>cut off in `x` or")), *stray);
        let reply = format!("{stray}{gap}Use (`<think>`) or `<think>` here.");
        assert_eq!(visible(&reply), reply);
    }
    assert_eq!(visible("<think>odd `</think>`y` it is"), "`y` it is");
}

#[test]
fn text_is_held_back_only_until_its_span_ends() {
    let mut splitter = ThinkSplitter::new(false);
    let shown = ["Use `a", "<think>", "`", " so\n```\n<think>", "b"].map(|piece| splitter.push(piece).visible);
    assert_eq!(shown, ["Use `a", "", "", "<think>` so\n```\n<think>", "b"]);
}

/// Reading any of these over and over would take hours.
#[test]
fn many_doubtful_tags_are_each_read_once() {
    for (unit, stays) in [("a ` b <think> c ` ", true), ("`<think>` ", true), ("` <think></think>", false)] {
        let (shown, _) = split(false, std::iter::repeat_n(unit, 50_000));
        assert_eq!(shown.matches("<think>").count(), if stays { 50_000 } else { 0 }, "{unit}");
    }
}

fn cut(reply: &str, mut cuts: Vec<usize>) -> Vec<&str> {
    cuts.retain(|&at| reply.is_char_boundary(at));
    cuts.extend([0, reply.len()]);
    cuts.sort_unstable();
    cuts.windows(2).map(|pair| &reply[pair[0]..pair[1]]).collect()
}

const WORDS: &[&str] = &[
    "<think>",
    "</think>",
    "<thinking>",
    "</thinking>",
    "<",
    "<th",
    " ",
    "\n",
    "é",
    "a",
    "`",
    "`",
    "```",
    "~~~",
    "\\",
];

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(7), cases: 2000, failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn any_chunking_gives_the_same_split(
        words in prop::collection::vec(prop::sample::select(WORDS), 0..24),
        cuts in prop::collection::vec(0..200_usize, 0..80),
        starts_inside: bool,
    ) {
        let reply = words.concat();
        prop_assert_eq!(split(starts_inside, cut(&reply, cuts)), split(starts_inside, [reply.as_str()]));
    }

    #[test]
    fn all_of_the_answer_is_shown_and_none_of_the_thinking(
        lines in prop::collection::vec(
            (prop::sample::select([QUOTES, STRAYS].concat()), prop::option::of(prop::sample::select(THOUGHTS))),
            1..6,
        ),
        cuts in prop::collection::vec(0..600_usize, 0..200),
    ) {
let mut reply = String::new();
let mut answer = String::new();
let mut thoughts = Vec::new();
        for (line, thought) in lines {
            answer += &format!("{line}\n");
            reply += &format!("{line}\n");
            if let Some(thought) = thought {
                reply += &format!("<think>{thought}</think>");
                thoughts.push(thought.trim().to_owned());
            }
        }
        prop_assert_eq!(split(false, cut(&reply, cuts)), (answer.trim().to_owned(), thoughts));
    }
}
