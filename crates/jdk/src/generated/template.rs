//! Bytes with given words cut out, so that saving them gives none of the words away.

use std::borrow::Cow;

use memchr::memmem;
use serde::{Deserialize, Serialize};

pub type Word = Cow<'static, [u8]>;

#[derive(Serialize, Deserialize)]
struct Template<'a> {
    /// What is left of the bytes.
    #[serde(with = "serde_bytes")]
    rest: &'a [u8],
    holes: Vec<Hole>,
}

#[derive(Serialize, Deserialize)]
struct Hole {
    /// How much of `rest` lies between the last hole and this one.
    after: usize,
    word: usize,
    /// The word is a class name, written with dots.
    is_dotted: bool,
}

fn dotted(word: &[u8]) -> impl Iterator<Item = u8> {
    word.iter().map(|&byte| if byte == b'/' { b'.' } else { byte })
}

pub fn cut(bytes: &[u8], words: &[Word]) -> Vec<u8> {
    // The longest go first, so that a short word cannot break up a long one and leave the remainder behind.
    let mut order: Vec<usize> = (0..words.len()).filter(|index| !words[*index].is_empty()).collect();
    order.sort_by_key(|index| (usize::MAX - words[*index].len(), &words[*index]));
    order.dedup_by_key(|index| &words[*index]);

    let mut is_cut = vec![false; bytes.len()];
    let mut places = Vec::new();
    for word in order {
        for (spelling, is_dotted) in [(words[word].to_vec(), false), (dotted(&words[word]).collect(), true)] {
            for start in memmem::find_iter(bytes, &spelling) {
                let place = &mut is_cut[start..start + spelling.len()];
                if !place.contains(&true) {
                    place.fill(true);
                    places.push((start, word, is_dotted));
                }
            }
        }
    }
    places.sort_unstable();

    let mut end = 0;
    let hole = |(start, word, is_dotted): (usize, usize, bool)| {
        let after = start - std::mem::replace(&mut end, start + words[word].len());
        Hole { after, word, is_dotted }
    };
    let holes = places.into_iter().map(hole).collect();
    let rest: Vec<u8> = bytes.iter().zip(is_cut).filter(|(_, is_cut)| !is_cut).map(|(byte, _)| *byte).collect();
    postcard::to_allocvec(&Template { rest: &rest, holes }).expect("a template is plain data")
}

/// The bytes that [`cut`] was given, if `words` are the same too.
pub fn fill(template: &[u8], words: &[Word]) -> Option<Vec<u8>> {
    let Template { mut rest, holes } = postcard::from_bytes(template).ok()?;
    let mut bytes = Vec::with_capacity(2 * template.len());
    for hole in holes {
        bytes.extend_from_slice(rest.split_off(..hole.after)?);
        let word = words.get(hole.word)?;
        if hole.is_dotted { bytes.extend(dotted(word)) } else { bytes.extend_from_slice(word) }
    }
    bytes.extend_from_slice(rest);
    Some(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_template_holds_no_word_and_gives_the_bytes_back() {
        let words = ["La", "", "abc/Secret", "run", "abc/Secret", "unused"].map(|word| Word::from(word.as_bytes()));
        let bytes = b"run(Labc/Secret;)V\0\xffabc.Secret Larun";
        let template = cut(bytes, &words);
        for part in ["Secret", "run", "bc"] {
            assert_eq!(memmem::find(&template, part.as_bytes()), None, "{part}");
        }
        assert_eq!(fill(&template, &words).unwrap(), bytes);
        assert_eq!(fill(&template, &words[..1]), None);
    }
}
