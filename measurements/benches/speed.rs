//! How long compiling and checking take, on the examples and on generated programs of two sizes.

use std::fmt::Write;

use cellc_driver::{Artifact, Options, SourceFile};
use criterion::{Criterion, criterion_group, criterion_main};

fn compile(text: &str) -> Artifact {
    let source = SourceFile { name: "bench.cell".into(), text: text.into() };
    let artifact = cellc_driver::compile(&source, &mut |_| Err("one file".into()), &Options::default());
    artifact.unwrap_or_else(|error| panic!("{error}"))
}

/// Five lines that index, branch and do checked arithmetic.
fn step(index: usize) -> String {
    format!(
        "let at = (total ^ {index}) % 16;\nlet amount = table[at] >> 8;\ntable[{}] = amount ^ total;\n\
         if amount > {index} {{ total = (total >> 1) + amount; }}\nrequire total != {index};\n",
        index % 16
    )
}

fn lock(helpers: &str, body: &str) -> String {
    format!(
        "{helpers}lock bench(args seed: u64, witness start: [u64; 16]) {{\nlet mut table = start;\n\
         let mut total = seed;\n{body}require total > table[0];\n}}\n"
    )
}

fn one_function(lines: usize) -> String {
    lock("", &(0..lines / 5).map(step).collect::<String>())
}

fn many_functions(lines: usize) -> String {
    let (mut helpers, mut body) = (String::new(), String::new());
    for index in 0..lines / 14 {
        let steps = step(2 * index) + &step(2 * index + 1);
        writeln!(
            helpers,
            "#[inline(never)] fn f{index}(table: &mut [u64; 16], mut total: u64) -> u64 {{\n{steps}total\n}}"
        )
        .unwrap();
        writeln!(body, "total = f{index}(&mut table, total);").unwrap();
    }
    lock(&helpers, &body)
}

fn speed(criterion: &mut Criterion) {
    let mut programs = vec![
        ("merge".to_owned(), include_str!("../../examples/merge.cell").to_owned()),
        ("sudt".to_owned(), include_str!("../../examples/sudt.cell").to_owned()),
    ];
    for lines in [50, 500, 5000] {
        programs.push((format!("{lines} lines in one function"), one_function(lines)));
        programs.push((format!("{lines} lines in many functions"), many_functions(lines)));
    }
    for (name, text) in programs {
        let Artifact { elf, contract, .. } = compile(&text);
        let mut group = criterion.benchmark_group(name);
        group.sample_size(10);
        group.bench_function("compile", |bencher| bencher.iter(|| compile(&text)));
        group.bench_function("check", |bencher| {
            bencher.iter(|| assert!(cellc_checker::check(&elf, &contract).passed()))
        });
    }
}

criterion_group!(benches, speed);
criterion_main!(benches);
