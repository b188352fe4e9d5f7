//! What slices and vectors cost.

use cellc_driver::{Options, SourceFile};
use cellc_ir::Failure;
use cellc_runner::mock::{Builder, Cell};

use crate::cases::{case, own};

/// The exit code and the cycles of a lock whose args are `n`.
fn run(text: &str, options: &Options, n: u64) -> (u8, u64) {
    let source = SourceFile { name: "test.cell".into(), text: text.into() };
    let artifact = cellc_driver::compile(&source, &mut |_| Err("one file".into()), options);
    let artifact = artifact.unwrap_or_else(|error| panic!("{error}"));
    let group = case("", Builder::new().input(Cell::new(&own(n.to_le_bytes()))), "input.0.lock", "").group;
    let exit = group.run(&artifact.elf, 1_000_000_000).unwrap();
    (exit.code as u8, exit.cycles)
}

/// The cycles that one more element costs in `body`, which works on the first `n` of the array `a`.
fn per_element(body: &str) -> u64 {
    let text = format!(
        "view struct Reader {{ rest: &[u32] }}
        impl Reader {{
            fn next(&mut self) -> Option<u32> {{
                let (first, rest) = self.rest.split_first()?;
                self.rest = rest;
                Some(first)
            }}
        }}
        #[inline(never)] fn f(a: &[u32; 300], n: u64, s: &[u32]) -> u32 {{ let mut x = 0; {body} x }}
        lock test(args n: u64) {{ let a = [n as u32; 300]; require f(&a, n, &a[..n]) == 0; }}"
    );
    let [few, many] = [100, 300].map(|n| run(&text, &Options::default(), n));
    assert_eq!((few.0, many.0), (0, 0));
    (many.1 - few.1).div_ceil(200)
}

#[test]
fn a_slice_costs_no_more_than_an_array_without_checks() {
    let array = per_element("for i in 0..n.min(300) { x ^= a[i]; }");
    for body in [
        "for y in s { x ^= y; }",
        "for i in 0..s.len() { x ^= s[i]; }",
        "for i in (0..s.len()).rev() { x ^= s[i]; }",
        "let mut i = 0; while i < s.len() { x ^= s[i]; i += 1; }",
        "let mut t = s; while !t.is_empty() { x ^= t[0]; t = &t[1..]; }",
        "for y in (Reader { rest: s }) { x ^= y; }",
        "for i in 1..s.len() { x ^= s[i - 1]; } x ^= s[0];",
        "let mut i = s.len(); while i > 0 { i -= 1; x ^= s[i]; }",
        "for y in s.rev() { x ^= y; }",
        "for y in &s[2..] { x ^= y; }",
        "for pair in s.chunks_exact(2) { x ^= pair[0] ^ pair[1]; }",
        "x = s.fold(0, |x, y| x ^ y);",
    ] {
        let slice = per_element(body);
        assert!(slice <= array, "{body}: {slice} cycles an element, against {array}");
    }
}

#[test]
fn copies_and_comparisons_go_by_words() {
    for (work, most_per_word) in
        [("s.to_vec()[0] == 7", 10), ("s == &b[1..n + 1]", 12), ("(s ++ \"!\")[0] == 7", 10)]
    {
        let text = format!(
            "lock test(args n: u64) {{ let (a, b) = ([7u8; 9000], [7u8; 9001]); let s = &a[..n]; require {work}; }}"
        );
        let [few, many] = [800, 8800].map(|n| run(&text, &Options::default(), n));
        assert_eq!((few.0, many.0), (0, 0));
        assert!(many.1 - few.1 <= most_per_word * 1000, "{work}: {} cycles for 1000 words", many.1 - few.1);
    }
}

/// The last vector takes all but a ninth of the arena, so less than 3 bytes may be lost in a pass.
#[test]
fn a_vector_on_each_of_100_000_passes_takes_constant_memory() {
    let text = "lock test(args room: u64) {
        let (mut kept, mut total) = (Vec::new(), 0);
        for pass in 0..100_000 {
            let mut own = Vec::with_capacity(pass % 500);
            own.push(pass);
            if pass % 3 == 0 {
                kept = own ++ [1];
            }
            total += own[0] + kept.len();
        }
        let mut last = Vec::with_capacity(room);
        last.push(1u8);
        require total == 5_000_150_000 && last[0] == 1;
    }";
    for options in &cellc_vm_tests::settings()[..3] {
        assert_eq!(run(text, options, 1 << 21).0, 0, "{options}");
    }
    assert_eq!(run(text, &Options::default(), (1 << 21) + 1).0, Failure::OutOfMemory.code());
}
