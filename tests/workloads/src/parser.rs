//! nom: a parser for a small language of settings and formulas, made of many small combinators.

use crate::checksum::Checksum;
use crate::input;
use crate::rng::{Rng, Words};
use nom::branch::alt;
use nom::bytes::complete::{is_not, tag, take_while};
use nom::character::complete::{alpha1, char, i64, multispace1, one_of};
use nom::combinator::{all_consuming, opt, recognize, value};
use nom::multi::{many0, many0_count, separated_list0};
use nom::sequence::{delimited, preceded, separated_pair, terminated};
use nom::{IResult, Parser};

const ROUNDS: usize = 48;

#[derive(Clone)]
enum Term<'t> {
    Truth(bool),
    Number(i64),
    Text(&'t str),
    Name(&'t str),
    List(Vec<Term<'t>>),
    Table(Vec<(&'t str, Term<'t>)>),
    Call(&'t str, Vec<Term<'t>>),
    Chain(Box<Term<'t>>, Vec<(char, Term<'t>)>),
}

type Error<'t> = nom::error::Error<&'t str>;

/// `inner`, after any spaces and comments.
fn token<'t, T>(
    inner: impl Parser<&'t str, Output = T, Error = Error<'t>>,
) -> impl Parser<&'t str, Output = T, Error = Error<'t>> {
    let comment = preceded(char('#'), take_while(|c| c != '\n'));
    preceded(many0_count(alt((multispace1, comment))), inner)
}

fn name(text: &str) -> IResult<&str, &str> {
    let rest = take_while(|c: char| c.is_ascii_alphanumeric() || c == '_');
    token(recognize((alpha1, rest))).parse(text)
}

fn terms(text: &str) -> IResult<&str, Vec<Term<'_>>> {
    separated_list0(token(char(',')), sum).parse(text)
}

fn settings(text: &str) -> IResult<&str, Vec<(&str, Term<'_>)>> {
    let setting = separated_pair(name, token(char('=')), sum);
    many0(terminated(setting, token(char(';')))).parse(text)
}

fn atom(text: &str) -> IResult<&str, Term<'_>> {
    let arguments = delimited(token(char('(')), terms, token(char(')')));
    token(alt((
        value(Term::Truth(true), tag("TRUE")),
        value(Term::Truth(false), tag("FALSE")),
        i64.map(Term::Number),
        delimited(char('"'), is_not("\""), char('"')).map(Term::Text),
        delimited(char('['), terms, token(char(']'))).map(Term::List),
        delimited(char('{'), settings, token(char('}'))).map(Term::Table),
        delimited(char('('), sum, token(char(')'))),
        (name, opt(arguments)).map(|(name, arguments)| match arguments {
            Some(arguments) => Term::Call(name, arguments),
            None => Term::Name(name),
        }),
    )))
    .parse(text)
}

fn chain<'t>((first, rest): (Term<'t>, Vec<(char, Term<'t>)>)) -> Term<'t> {
    if rest.is_empty() {
        first
    } else {
        Term::Chain(Box::new(first), rest)
    }
}

fn product(text: &str) -> IResult<&str, Term<'_>> {
    let rest = many0((token(one_of("*/%")), atom));
    (atom, rest).map(chain).parse(text)
}

fn sum(text: &str) -> IResult<&str, Term<'_>> {
    let rest = many0((token(one_of("+-")), product));
    (product, rest).map(chain).parse(text)
}

fn write_term(rng: &mut Rng, words: &Words, depth: usize) -> String {
    let several = |rng: &mut Rng, between: &str| {
        let parts: Vec<_> = (0..1 + rng.below(4))
            .map(|_| write_term(rng, words, depth - 1))
            .collect();
        parts.join(between)
    };
    match rng.below(if depth == 0 { 5 } else { 10 }) {
        0 => ["TRUE", "FALSE"][rng.below(2)].into(),
        1 | 2 => (rng.u64() >> (30 + rng.below(30))).to_string(),
        3 => format!("\"{}\"", words.phrase(rng, 4)),
        4 => format!("{}_{}", words.pick(rng), rng.below(10)),
        5 => format!("[{}]", several(rng, ", ")),
        6 => format!("{}({})", words.pick(rng), several(rng, ", ")),
        7 => format!("({})", several(rng, " + ")),
        8 => several(rng, " * "),
        _ => format!("{{\n{}}}", write_settings(rng, words, 3, depth - 1)),
    }
}

fn write_settings(rng: &mut Rng, words: &Words, count: usize, depth: usize) -> String {
    let line = |_| {
        let comment = ["", "", "", " # as agreed"][rng.below(4)];
        let (name, term) = (words.pick(rng), write_term(rng, words, depth));
        format!("  {name} = {term};{comment}\n")
    };
    (0..count).map(line).collect()
}

fn add_term(sum: &mut Checksum, term: &Term) {
    match term {
        Term::Truth(truth) => sum.add((*truth).into()),
        Term::Number(number) => sum.add(*number as u64),
        Term::Text(text) | Term::Name(text) => sum.add(text.len() as u64),
        Term::List(items) => items.iter().for_each(|item| add_term(sum, item)),
        Term::Table(entries) => entries.iter().for_each(|(name, term)| {
            sum.add(name.len() as u64);
            add_term(sum, term);
        }),
        Term::Call(name, arguments) => {
            sum.add(name.len() as u64);
            arguments.iter().for_each(|item| add_term(sum, item));
        }
        Term::Chain(first, rest) => {
            add_term(sum, first);
            for (operator, term) in rest {
                sum.add(u64::from(*operator));
                add_term(sum, term);
            }
        }
    }
}

pub fn run(sum: &mut Checksum) {
    let rng = &mut Rng::new(13);
    let words = Words::new(rng, 2000);
    let text = write_settings(rng, &words, 8000, 4) + ".";
    for _ in input::rounds(ROUNDS) {
        let mut file = all_consuming(terminated(settings, token(char('.'))));
        add_term(sum, &Term::Table(file.parse(&text).unwrap().1));
    }
}
