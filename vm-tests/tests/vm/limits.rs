//! Programs past each stated limit get that limit's error.

use cellc_driver::{Options, SourceFile};

fn chain(count: usize, link: impl Fn(usize, usize) -> String) -> String {
    (0..count).map(|number| link(number, number + 1) + "\n").collect()
}

#[track_caller]
fn refuses(items: &str, body: &str, message: &str) {
    let source = SourceFile {
        name: "test.cell".into(),
        text: format!("{items}\nlock test(args a: u64) {{ {body} }}"),
    };
    let built = cellc_driver::compile(&source, &mut |_| Err("one file".into()), &Options::default());
    let error = built.err().map(|error| error.to_string()).unwrap_or_default();
    assert!(error.lines().next().is_some_and(|line| line.contains(message)), "{error:.300}");
}

#[test]
fn source_size() {
    refuses(&"// a comment\n".repeat(1_400_000), "require a > 0;", "16 MiB");
    refuses("", &"require a > 0;".repeat(160_000), "E0021");
}

#[test]
fn nesting() {
    refuses("", &format!("require {}a{} > 0;", "(".repeat(100_000), ")".repeat(100_000)), "E0020");
    refuses("", &format!("require a{} > 0;", " + a".repeat(20_000)), "E0020");
    refuses("", &format!("require {}(a > 0);", "!".repeat(20_000)), "E0020");
    refuses("", &format!("if a == 0 {{}}{}", " else if a == 1 {}".repeat(5000)), "E0020");
}

#[test]
fn type_size() {
    refuses("", "let x = [[a; 1000]; 1000]; require x[a][a] > 0;", "larger than the VM's 4 MiB");
    let doubling = chain(60, |n, next| format!("struct S{n} {{ a: S{next}, b: S{next} }}")) + "struct S60 {}";
    refuses(&doubling, "let x: Option<S0> = None; require x.is_none() && a > 0;", "E0223");
}

#[test]
fn monomorphisation() {
    let last = "fn f40<T>(x: T) -> u64 { 1 }";
    let many =
        chain(40, |n, next| format!("fn f{n}<T>(x: T) -> u64 {{ f{next}((x, 1u8)) + f{next}((1u8, x)) }}"));
    refuses(&(many + last), "require f0(a) > 0;", "more than 20000 functions");
    let long = chain(40, |n, next| format!("fn f{n}<T>(x: T) -> u64 {{ f{next}((x, x)) }}"));
    refuses(&(long + last), "require f0(a) > 0;", "names to write");
}

#[test]
fn constants_share_their_steps() {
    let copying =
        "fn f() -> u8 { let mut a = [1u8; 1_000_000]; for _ in 0..3000 { let b = a; a = b; } a[0] }";
    let constants = chain(50, |n, _| format!("const C{n}: u8 = f();"));
    refuses(&(constants + copying), "require a > 0;", "more than 30000000 steps");
}

#[test]
fn inlining_and_unrolling() {
    let calls = chain(40, |n, next| {
        format!(
            "#[inline(always)] fn f{n}(x: u64) -> u64 {{ f{next}(x ^ {n}).wrapping_mul(f{next}(x >> 1)) }}"
        )
    });
    refuses(&(calls + "fn f40(x: u64) -> u64 { x }"), "require f0(a) > 0;", "E0703");
    let closures =
        chain(40, |n, next| format!("fn f{n}(g: impl Fn(u64) -> u64) -> u64 {{ f{next}(|y| g(g(y))) }}"));
    refuses(
        &(closures + "fn f40(g: impl Fn(u64) -> u64) -> u64 { g(1) }"),
        "require f0(|x| x ^ a) > 0;",
        "E0601",
    );
    refuses(
        "",
        "let mut x = a; #[unroll] for i in 0..100_000_000 { x = x.rotate_left(3) ^ i; } require x > 0;",
        "E0703",
    );
}

#[test]
fn errors_are_counted() {
    let source =
        SourceFile { name: "test.cell".into(), text: format!("lock test() {{ {} }}", "x;\n".repeat(50_000)) };
    let error = cellc_driver::analyse(&source, &mut |_| Err("one file".into())).err().unwrap();
    assert_eq!(error.to_string().matches("error[").count(), 100);
}
