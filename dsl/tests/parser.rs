//! The shape of what the parser builds, and its limits.

use cellc_dsl::diagnostic::{Code, Diagnostic, Style, render_all};
use cellc_dsl::source::{Location, Sources};
use cellc_dsl::syntax::ast::{Expr, ExprKind, File, ItemKind, Literal};
use cellc_dsl::syntax::{Bodies, MAX_BRACKET_DEPTH, MAX_DEPTH, SyntaxError, parse_file};
use proptest::prelude::*;

struct Parsed {
    sources: Sources,
    file: File,
    errors: Vec<Diagnostic>,
}

fn parse(text: &str, bodies: Bodies) -> Parsed {
    let mut sources = Sources::default();
    let id = sources.add("test.cell", text).unwrap();
    let mut errors = vec![];
    let file = parse_file(&sources, id, bodies, &mut errors);
    Parsed { sources, file, errors }
}

fn codes(body: &str) -> Vec<Code> {
    parse(&format!("fn f() {{ {body} }}"), Bodies::Now).errors.iter().map(|error| error.code).collect()
}

fn expression(text: &str) -> (Sources, Expr) {
    let Parsed { sources, mut file, errors } = parse(&format!("const C: T = {text};"), Bodies::Now);
    assert_eq!(render_all(&errors, &sources, Style::Plain), "");
    let ItemKind::Const(constant) = file.items.remove(0).kind else { panic!("{text} is no constant") };
    (sources, constant.value)
}

/// The source, with angle quotes around each operator and its operands.
fn grouped(sources: &Sources, expr: &Expr) -> String {
    let operands: Vec<&Expr> = match &expr.kind {
        ExprKind::Binary { left, right, .. } | ExprKind::Assign { place: left, value: right, .. } => {
            vec![left, right]
        }
        ExprKind::Range { start, end, .. } => start.iter().chain(end).map(|bound| &**bound).collect(),
        ExprKind::Unary { operand, .. }
        | ExprKind::Cast { value: operand, .. }
        | ExprKind::Field { base: operand, .. }
        | ExprKind::MethodCall { receiver: operand, .. }
        | ExprKind::Closure { body: operand, .. }
        | ExprKind::Try(operand) => vec![operand],
        _ => return sources.text(expr.span).into(),
    };
    let mut text = sources.text(expr.span).to_string();
    for operand in operands.into_iter().rev() {
        let [start, end] = [operand.span.start, operand.span.end].map(|at| (at - expr.span.start) as usize);
        text.replace_range(start..end, &grouped(sources, operand));
    }
    format!("‹{text}›")
}

#[test]
fn operators_bind_as_in_rust() {
    for expected in [
        "‹‹a - b› - ‹c * d››",
        "‹‹a && b› || ‹c && ‹d == e›››",
        "‹‹a | ‹b ^ ‹c & ‹d << ‹e + f››››› != g›",
        "‹‹a < b› && ‹c > d››",
        "‹‹‹-a› as u8› < ‹‹b as u8› << 2››",
        "‹a = ‹b <<= ‹c >= d›››",
        "‹‹a + 1›..=‹b || c››",
        "‹a = ‹b..››",
        "‹..‹a - 1››",
        "‹1..2›",
        "‹&mut ‹*‹‹‹x.0›.1›?›››",
        "‹-‹1.max::<u8>(2)››",
        "‹‹‹a ++ b› ++ c› == d›",
        "‹a & ‹&b››",
        "‹|x: u8| ‹x | 1››",
    ] {
        let (sources, expr) = expression(&expected.replace(['‹', '›'], ""));
        assert_eq!(grouped(&sources, &expr), expected);
    }
}

#[test]
fn literals_have_their_values() {
    let int = |value: u32, suffix| Literal::Int {
        value: value.into(),
        suffix: cellc_ir::IntType::from_name(suffix),
    };
    for (text, expected) in [
        ("1_000", int(1000, "")),
        ("0xff_u8", int(255, "u8")),
        ("0xb8", int(0xb8, "")),
        ("0b101i128", int(5, "i128")),
        ("0o17", int(15, "")),
        (r"b'\''", int(39, "u8")),
        (r"b'\xff'", int(255, "u8")),
        ("b'{'", int(123, "u8")),
        (r#""é\u{e9}\n\"// /*""#, Literal::Str("éé\n\"// /*".into())),
        ("\"a\\\r\n   b\r\nc\"", Literal::Str("ab\nc".into())),
        (r#"b"a\x80\0""#, Literal::Bytes(vec![97, 128, 0])),
        ("hex\"61 62\n  Ff\"", Literal::Bytes(vec![97, 98, 255])),
    ] {
        let ExprKind::Literal(found) = expression(text).1.kind else { panic!("{text} is no literal") };
        assert_eq!(found, expected, "{text}");
    }
}

#[test]
fn how_a_file_is_saved_changes_nothing() {
    let read = |text| format!("{:?}", parse(text, Bodies::Now).file);
    let plain = read("// café\nfn f() {\n g();\n}\n");
    assert!(plain.contains("Call"));
    assert_eq!(read("\u{feff}// café\r\nfn f() {\r\n\tg();\r\n}"), plain);
    assert_eq!(read("// café\rfn f() {\r g();\r}\r"), plain);
}

#[test]
fn spans_are_located_across_files() {
    let mut sources = Sources::default();
    sources.add("empty.cell", "").unwrap();
    let id = sources.add("b.cell", "\n/* é */ $").unwrap();
    let mut errors = vec![];
    parse_file(&sources, id, Bodies::Now, &mut errors);
    assert_eq!(sources.locate(errors[0].primary.span), Some(Location { file: "b.cell", line: 2, column: 9 }));
    assert_eq!(sources.locate(Default::default()), None);
}

#[test]
fn a_body_is_parsed_on_demand() {
    let Parsed { sources, file, errors } = parse("fn f() { 1 + }", Bodies::OnDemand);
    assert_eq!(errors, []);
    let ItemKind::Function(function) = &file.items[0].kind else { panic!("no function") };
    assert_eq!(function.body.get(&sources).unwrap_err()[0].code, SyntaxError::Unexpected.into());
}

#[test]
fn a_broken_item_leaves_its_name_and_the_other_items() {
    let text =
        "#[inline(never)]\npub fn a() {\n    if x {\n}\nstruct B { x }\nconst C: u8 = 1\nfn d() {}\nuse ;";
    let names: Vec<_> = (parse(text, Bodies::Now).file.items.into_iter())
        .map(|item| match item.kind {
            ItemKind::Broken { name } => format!("broken {}", name.map_or("?".into(), |name| name.name)),
            ItemKind::Function(function) => function.name.name,
            other => format!("{other:?}"),
        })
        .collect();
    assert_eq!(names, ["broken a", "broken B", "broken C", "d", "broken ?"]);
}

#[test]
fn the_library_and_the_examples_parse() {
    for folder in ["std", "../examples"] {
        for entry in std::fs::read_dir(folder).unwrap() {
            let path = entry.unwrap().path();
            if path.extension().is_some_and(|extension| extension == "cell") {
                let Parsed { sources, errors, .. } =
                    parse(&std::fs::read_to_string(&path).unwrap(), Bodies::Now);
                assert_eq!(render_all(&errors, &sources, Style::Plain), "", "{}", path.display());
            }
        }
    }
}

/// A grammar that tried any of these twice would not finish.
#[test]
fn deep_nests_are_parsed_once_even_when_they_fail() {
    let depth = MAX_BRACKET_DEPTH * 3 / 4;
    for (open, close) in [
        ("(", ")"),
        ("[", "]"),
        ("{", "}"),
        ("a.f(", ")"),
        ("a[..", "]"),
        ("return (", ")"),
        ("break (", ")"),
        ("require (", ")"),
        ("f(|x| a + ", ")"),
        ("R { ..", "}"),
        ("create a = R { b: ", "}"),
        ("if a {", "}"),
        ("if a == R { b: ", "} {}"),
        ("let a = if b {} else {", "};"),
        ("match a { _ => ", "}"),
        ("match a {}.f(", ")"),
        ("a as T < {", "}"),
        ("f::<{", "}>()"),
    ] {
        let nest = |middle| format!("{}{middle}{}", open.repeat(depth), close.repeat(depth));
        assert_eq!(codes(&nest("x")), [], "{open}");
        assert_eq!(codes(&nest("$")), [SyntaxError::Unexpected.into()], "{open}");
    }
}

#[test]
fn depth_is_limited() {
    for (start, link, end) in [
        ("", "a + ", "a"),
        ("", "a = ", "a"),
        ("", "!", "a"),
        ("a", ".b", ""),
        ("a", " as u8", ""),
        ("", "|| ", "a"),
        ("", "return ", ""),
        ("", "if a {} else ", "{}"),
        ("let ", "a @ ", "b = c;"),
        ("let a: ", "& ", "T = b;"),
    ] {
        let chain = |length| format!("{start}{}{end}", link.repeat(length));
        assert_eq!(codes(&chain(MAX_DEPTH / 4)), [], "{link}");
        for length in [MAX_DEPTH + 1, 20_000] {
            assert_eq!(codes(&chain(length)), [SyntaxError::TooDeep.into()], "{link}");
        }
    }
    assert_eq!(codes(&"(".repeat(100_000)), [SyntaxError::TooDeep.into()]);
}

const SAMPLE: &str = include_str!("messages/syntax/accepted.cell");

proptest! {
    #[test]
    fn damaged_text_gives_errors_that_point_into_it(
        edits in prop::collection::vec((0..SAMPLE.len(), 0..12_usize, r#"[\]\[(){}<>"'\\/*#;,.:=|é\n a1]{0,2}"#), 1..6),
    ) {
        let mut text = SAMPLE.to_string();
        for (at, length, insert) in edits {
            text.replace_range(text.floor_char_boundary(at)..text.floor_char_boundary(at + length), &insert);
        }
        let Parsed { sources, errors, .. } = parse(&text, Bodies::Now);
        for error in errors {
            prop_assert!(error.render(&sources, Style::Plain).contains("test.cell:"));
        }
    }
}
