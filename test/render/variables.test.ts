import { Substitution } from "../../src/render/variables/substitution.js";

function substitute(text) {
  const substitution = new Substitution(
    new Map(Object.entries({ A: "alpha", U: "ALPHA", P: "a/b/c.tar.gz", E: "", D: "${A} $&" })),
  );
  const result = substitution.apply(text).text;
  substitution.checkNoneMissing();
  return result;
}

test.each(
  Object.entries({
    "${E}": "",
    "${D}": "${A} $&",
    "${ A }${ A}${A }": "alphaalphaalpha",
    "${X:=x }": "x ",
    "$A $(A) $": "$A $(A) $",
    a$$b: "a$b",
    "$${A}": "${A}",
    "$$${A}": "$alpha",
    "$${ A }": "${A}",
    "\\${A}": "\\alpha",
    "${E=d}": "d",
    '${X:=""}': '""',
    "${X:=}": "",
    "${A:+d}": "alpha",
    "${X:?d}": "d",
    "${X:=p-${A}-s}": "p-alpha-s",
    "${X:=${Y:=z}}": "z",
    "${X:=a$$b}": "a$$b",
    "${A:={a}}": "alpha}",
    "${#A}": "5",
    "${A^}": "Alpha",
    "${A^^}": "ALPHA",
    "${U,}": "aLPHA",
    "${U,,}": "alpha",
    "${A^,}": "alpha",
    "${A:1:3}": "lph",
    "${A:9}": "",
    "${A: -2}": "alpha",
    "${A:-2}": "alpha",
    "${P#*/}": "b/c.tar.gz",
    "${P##*/}": "c.tar.gz",
    "${P#*}": "/b/c.tar.gz",
    "${P%.*}": "a/b/c.tar",
    "${P%%.*}": "a/b/c",
    "${A//a/o}": "olpho",
    "${A/a/}": "lpha",
    "${P//\\//-}": "a-b-c.tar.gz",
    "${A/l*/o}": "alpha",
    "${A/%a/o}": "alpho",
    "${A/#a/}": "alpha",
    "${A/a/${U}}": "ALPHAlpha",
    "${X:=d} ${X}": "d ",
    "${X:=${Y}}": "",
    "${X:1}${Y#a}${Z/a/b}": "",
    "${images}${providers}": "",
  }),
)("%s is %j", (text, expected) => expect(substitute(text)).toBe(expected));

test.each([
  "${X-d}",
  "${X+d}",
  "${X?d}",
  "${}",
  "${A",
  "${A.B}",
  "${A[0]}",
  "${!A}",
  "${A:}",
  "${A::2}",
  "${A#}",
  "${A/a}",
  "${A/a/x${U}}",
  "${ A:=x }",
  "${A:1:-1}",
  "a\0",
])("%j is an error with a line", (text) => expect(() => substitute(`\n${text}`)).toThrow(/^line 2: /));

test.each(["${X}", "${X^^}", "${#X}", "# ${X}", "${X} ${X:=d}"])("%s is missing", (text) => {
  expect(() => substitute(text)).toThrow("no value for variable X;");
});

test("all missing names are reported together, sorted", () => {
  expect(() => substitute("${a} ${Z} ${B}")).toThrow("no value for variables B, Z, a;");
});
