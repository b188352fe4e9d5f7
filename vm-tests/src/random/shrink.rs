//! Makes a failing program small.

/// Removes lines, and blocks of lines, for as long as `still_fails` holds of what is left.
pub fn shrink(program: &str, still_fails: impl Fn(&str) -> bool) -> String {
    let mut lines: Vec<&str> = program.lines().collect();
    loop {
        let before = lines.len();
        // From the end, so that uses go before what they use.
        for start in (0..before).rev() {
            let Some(end) = block_end(&lines, start) else { continue };
            let whole = [&lines[..start], &lines[end + 1..]].concat();
            let braces =
                (end > start).then(|| [&lines[..start], &lines[start + 1..end], &lines[end + 1..]].concat());
            if let Some(smaller) =
                [whole].into_iter().chain(braces).find(|lines| still_fails(&lines.join("\n")))
            {
                lines = smaller;
            }
        }
        if lines.len() == before {
            return lines.join("\n");
        }
    }
}

/// The last line of what starts at this line.
fn block_end(lines: &[&str], start: usize) -> Option<usize> {
    let mut depth = 0usize;
    for (index, line) in lines.iter().enumerate().skip(start) {
        depth = (depth + line.matches('{').count()).checked_sub(line.matches('}').count())?;
        if depth == 0 {
            return Some(index);
        }
    }
    None
}
