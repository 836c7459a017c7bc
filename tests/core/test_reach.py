"""What C++ code reaches. In each case the functions named `used...` must stay, and `unused...` must go."""

import re
from pathlib import Path

import pytest

from opreduce.core.files import read_source
from opreduce.cpp.outline import Kind, outline
from opreduce.cpp.program import Program
from opreduce.cpp.reach import Reach, Rules

OVERLOADS = "static void F(int) { used(); } static void F(int, int) { used_too(); } static void F() { %s(); }\n"
TWO_OF_THREE = "void used() {} void used_too() {} void unused() {}\n" + OVERLOADS % "unused"
ALL_THREE = "void used() {} void used_too() {} void used_also() {}\n" + OVERLOADS % "used_also"

CASES = {
    "a call through a declaration": {
        "a.h": "void used(); void unused();",
        "a.cc": '#include "a.h"\nvoid used() {} void unused() { used(); }',
        "main.cc": '#include "a.h"\nvoid Root() { used(); /* unused(); */ puts("unused()"); }',
    },
    "a pasted name": {
        "main.cc": "#define CALL(x) used_##x()\nvoid used_one() {} void unused_two() {}\nvoid Root() { CALL(one); }",
    },
    "a function that a macro defines": {
        "main.cc": "#define MAKE(n, m) void n() { m(); }\nvoid used() {} void unused() {}\n"
        "MAKE(First, used)\nMAKE(Second, unused)\nvoid Root() { First(); }",
    },
    "branches that are off, and that are unknown": {
        "main.cc": "void used() {} void unused() {}\n"
        "void Root() {\n#ifdef OFF\nunused();\n#elif WHO_KNOWS\nused();\n#endif\n}",
    },
    "a virtual function, and a member that nothing names": {
        "main.cc": "void used() {} void unused() {}\n"
        "struct A { virtual void Run() { used(); } void Other() { unused(); } };\nvoid Root() { A a; }",
    },
    "a member that the standard library calls": {
        "main.cc": "void used() {}\nstruct M { void lock() { used(); } };\nvoid Root() { std::lock_guard<M> g(m); }",
    },
    "an operator and a destructor": {
        "main.cc": "void used() {} void used_too() {}\nstruct A { ~A() { used_too(); } };\n"
        "A operator+(A a, A) { used(); return a; }\nvoid Root() { A() + A(); }",
    },
    "a static initializer of a kept file": {
        "main.cc": "int used() { return 1; }\nstatic int registered = used();\nvoid Root() {}",
    },
    "a local function of another file": {
        "a.cc": "void unused() {}\nstatic void Helper() { unused(); }",
        "main.cc": "static void Helper() {}\nvoid Root() { Helper(); }",
    },
    "assembly pastes its names, also in its headers": {
        "a.cc": 'extern "C" void used() {}\nvoid unused() {}',
        "common.h": ".macro Make Isa\nunused\\Isa\\():\ncall used\n.endm",
        "main.S": '#include "common.h"\nMake Avx',
    },
    "specializations for the types that templates pass on": {
        "main.cc": "void used() {} void unused() {}\ntemplate <class T> void F();\n"
        "template <> void F<float>() { used(); } template <> void F<double>() { unused(); }\n"
        "template <class T> struct K { K() {} void run(); }; template <class T> void K<T>::run() { F<T>(); }\n"
        "template <> void K<double>::run() { F<double>(); }\nvoid Root() { K<float>().run(); }",
    },
    "specializations for types that cannot be followed": {
        "main.cc": "void used_a() {} void used_b() {} void used_c() {} void used_d() {} void used_e() {}\n"
        "template <class T> void A(T); template <> void A<double>(double) { used_a(); }\n"
        "template <class T> void B(); template <> void B<double>() { used_b(); } using Real = double;\n"
        "template <class T> void C(); template <> void C<double>() { used_c(); }\n#define CALL(t) C<t>()\n"
        "template <class T> void D(); template <> void D<double>() { used_d(); }\n"
        "template <class T> struct Visit { void operator()() { D<T>(); } };\n"
        "template <class T> void E(); template <> void E<double>() { used_e(); }\n"
        "template <class T, class U> void Second() { E<U>(); }\n"
        "void Root() { A(1.0); B<Real>(); CALL(double); Dispatch<Visit>(); Second<float, double>(); }",
    },
    "a declaration that never ends": {"a.cc": "void used() {}", "main.cc": "void used();" + "{}" * 50_000},
    "hooks that another library's templates call": {
        "a.h": "struct Set { static void ForEach(); static void Other(); };",
        "a.cc": '#include "a.h"\nvoid used() {} void unused() {}\n'
        "void Set::ForEach() { used(); } void Set::Other() { unused(); } void Dead() { Set::Other(); }",
        "main.cc": '#include "a.h"\nvoid used_too() {} void from_json(json& j, Set& s) { used_too(); }\n'
        "void Root() { onnx::Register<Set>(); json().get<Set>(); }",
    },
    "a function that is one try block": {
        "main.cc": "void used() {} void unused() {}\nvoid Dead() try {} catch (...) { unused(); }\n"
        "void Root() try {} catch (const E& e) {} catch (...) { used(); }",
    },
    "a raw string of several lines": {
        "main.cc": "void used() {} void unused() {}\n"
        'constexpr auto doc = R"x(\n#if 0 unused()\n)x";\nvoid Root() { used(); }',
    },
    "a header that relies on its includer's declarations": {
        "a.h": "void used(); void unused();",
        "a.cc": "void used() {} void unused() {}",
        "impl.h": "inline void Run() { used(); }",
        "main.cc": '#include "a.h"\n#include "impl.h"\nvoid Root() { Run(); }',
    },
    "a file whose brackets do not pair": {
        "a.cc": "void used() {} void unused() {}",
        "main.cc": "void used();\n#if A\nvoid Root() {\n#endif\n#if !A\nvoid Root() {\n#endif\nused(); }",
    },
    "a list that is included twice: for prototypes, and in a table": {
        "list.inc": "ENTRY(one)\nENTRY(two)",
        "a.cc": "namespace api { void used_one() {} void unused_three() {} }",
        "main.cc": 'namespace api {\n#define ENTRY(n) void used_##n();\n#include "list.inc"\n#undef ENTRY\n'
        "void used_two() {} }\nstatic const std::array table{\n#define ENTRY(n) Entry{&api::used_##n},\n"
        '#include "list.inc"\n};\nvoid Root() { Find(table); }',
    },
    "includes in a function and in a class, one named by a macro": {
        "calls.def": '#include "more.def"',
        "more.def": "used_a(); Scale<double>();",
        "members.h": "void Run() { used_b(); }",
        "main.cc": "void used_a() {} void used_b() {} void used_c() {} void unused() {}\n"
        'template <class T> void Scale(); template <> void Scale<double>() { used_c(); }\n#define LIST "calls.def"\n'
        'struct A {\n#include "members.h"\n};\nvoid Root() { A().Run();\n#include LIST\n}',
    },
    "a name that is pasted from other macros": {
        "main.cc": "#define JOIN_(a, b) a##b\n#define JOIN(a, b) JOIN_(a, b)\n#define PREFIX used_\n"
        "void used_one() {} void used_two() {} void unused() {}\n"
        "void Root() { JOIN(PREFIX, one)(); JOIN(JOIN(used, _), two)(); }",
    },
    "overloads whose calls can be counted": {"main.cc": TWO_OF_THREE + "void Root() { F(1); F(g(1, 2), 3); }"},
    "an overload that a macro calls": {"main.cc": ALL_THREE + "#define TWO F(1, 2)\nvoid Root() { F(1); TWO; }"},
    "an overload whose address is taken": {"main.cc": ALL_THREE + "void Root() { F(1); void (*f)(int, int) = F; }"},
    "an overload whose arguments a macro gives": {"main.cc": ALL_THREE + "#define TWO 1, 2\nvoid Root() { F(TWO); }"},
    "an overload whose arguments a branch gives": {
        "main.cc": ALL_THREE + "void Root() { F(\n#if WHO_KNOWS\n1,\n#endif\n2); }",
    },
    "an overload for an enum, which the caller does not see": {
        "a.cc": "enum Mode { kFast };\nvoid unused() {}\nstatic void F(Mode mode) { unused(); }",
        "main.cc": "enum Mode { kFast };\nvoid used() {}\nvoid F(int x) { used(); } void F() {}\n"
        "void Root() { F(kFast); }",
    },
    "an alias, and a label for the assembler": {
        "a.cc": 'extern "C" { static void used_a() {} void First() __attribute__((alias("used_a"))); }',
        "b.cc": 'namespace x { void used_b() {} void unused() {} }\nextern "C" void used_c() {}',
        "main.cc": 'void First(); void Second() asm("_ZN1x6used_bEv");\n'
        'void Root() { First(); Second(); __asm__ volatile("call used_c"); }',
    },
    "C linkage inside a namespace, for C++, for assembly and for dlsym": {
        "a.cc": 'namespace x { extern "C" void used_a() {} extern "C" { void used_b() {} void used_c() {} } }',
        "b.cc": "namespace x { void unused() {} }",
        "main.S": "call used_b",
        "main.cc": 'extern "C" void used_a(); void Root() { used_a(); Load("used_c"); Load("unused"); }',
    },
    "declarations in a block, and of a friend": {
        "a.cc": "int used_a() {} void used_b() {} struct A; int used_c(A) {} void unused() {}",
        "main.cc": "struct A { friend int used_c(A); };\n"
        "void Root() { extern int used_a(); void used_b(); used_b(); return used_a() + used_c(A()); }",
    },
    "hooks in a header, which another library finds by their argument": {
        "a.h": "void used_a(); void used_b(); void unused(); struct A {}; struct B {};\n"
        "inline void to_json(json& j, const A& a) { used_a(); } inline void from_json(json& j, B& b) { unused(); }\n"
        "template <class H> H AbslHashValue(H h, const A& a) { used_b(); }",
        "a.cc": "void used_a() {} void used_b() {} void unused() {}",
        "main.cc": '#include "a.h"\nvoid Root() { json j = A(); }',
    },
    "a function that only another library's C code calls": {
        "main.cc": 'void used() {}\nextern "C" void OnError() { used(); }\nvoid Root() {}',
    },
    "an operator with no operand of the program's classes": {
        "a.h": "enum Mode { kFast }; Mode operator|(Mode, Mode); enum Idle {}; Idle operator~(Idle);\n"
        "lib::Out& operator<<(lib::Out&, lib::Shape);",
        "a.cc": '#include "a.h"\nstatic void used() {} Mode operator|(Mode, Mode) { used(); }',
        "b.cc": '#include "a.h"\nstatic void used_too() {} lib::Out& operator<<(lib::Out&, lib::Shape) { used_too(); }',
        "c.cc": '#include "a.h"\nstatic void unused() {} Idle operator~(Idle) { unused(); }',
        "main.cc": '#include "a.h"\nvoid Root() { Use(kFast | kFast); out << shape; }',
    },
    "a class that a macro makes, with the semicolon after the call": {
        "main.cc": "void used() {} void unused() {}\n"
        "#define MAKE(n) struct n { void Run() { used(); } void Idle() { unused(); } }\n"
        "MAKE(A);\nvoid Root() { A().Run(); }",
    },
    "a macro without parameters that defines a function": {
        "main.cc": "void used() {} void unused() {}\n#define DEFINE void Run() { used(); }\n"
        "DEFINE\nstatic void Idle() { unused(); }\nvoid Root() { Run(); }",
    },
    "a macro whose second definition makes a call": {
        "main.cc": "int used() {}\n#if WHO_KNOWS\n#define MAKE(n) int n = 0\n#else\n#define MAKE(n) int n = used()\n"
        "#endif\nMAKE(x);\nvoid Root() {}",
    },
    "constraints, and other words before a function's name": {
        "main.cc": "void used_a() {} void used_b() {} void used_c() {} void used_d() {} void used_e() {}\n"
        "template <class T> requires (sizeof(T) > 1) void A(T) { used_a(); }\n"
        "template <class T> void B(T) requires requires (T t) { t.x; } { used_b(); }\n"
        "template <class T> requires requires (T t) { t.x; } void C(T) { used_c(); }\n"
        "int (*D())(int) { used_d(); }\nvoid LIBRARY_ALIGNED(8) E() { used_e(); }\n"
        "void Root() { A(1); B(1); C(1); D(); E(); }",
    },
    "namespaces with attributes, and a using-declaration": {
        "a.h": 'namespace a __attribute__((visibility("hidden"))) { void used_a(); void unused(); }\n'
        "namespace b::inline v1 LIBRARY_HIDDEN { void used_b(); }",
        "a.cc": "namespace [[deprecated]] a { void used_a() {} void unused() {} } namespace b::v1 { void used_b() {} }",
        "main.cc": '#include "a.h"\nusing a::used_a;\nvoid Root() { used_a(); b::used_b(); }',
    },
    "a type that nests deeper than is followed": {
        "main.cc": "void used() {}\nstruct S0 { void (*f)(); };"
        + "".join(f"struct S{n + 1} {{ S{n} inner; }};" for n in range(1000))
        + "S1000 deep = {used}; void Root() {}",
    },
    "a header's default for a macro, which another header sets first": {
        "a.h": "#ifndef HOOK\n#define HOOK()\n#endif\ninline void Run() { HOOK(); }",
        "b.h": "inline void used() {} inline void unused() {}\n#define HOOK() used()",
        "main.cc": '#include "b.h"\n#include "a.h"\nvoid Root() { Run(); }',
    },
    "definitions whose names a macro gives": {
        "a.cc": "static void used_a() {} static void used_b() {}\n#define Run RealRun\nvoid Run() { used_a(); }\n"
        "#define PASTE(a, b) a##b\n#define JOIN(a, b) PASTE(a, b)\n#define PREFIX avx_\n"
        "void JOIN(PREFIX, run)() { used_b(); }",
        "main.cc": "void RealRun(); void avx_run(); void used_c() {}\n#define FINAL final\n"
        "struct A FINAL { void Go() { used_c(); } };\nvoid Root() { RealRun(); avx_run(); A().Go(); }",
    },
    "a replacement for operator new": {
        "a.cc": "static void used() {} void* operator new(size_t) { used(); }",
        "main.cc": "void Root() {}",
    },
}


def follow(folder, files, **rules):
    for file, text in files.items():
        (folder / file).write_text(text)
    sources = [str(folder / file) for file in files if file.endswith((".cc", ".S"))]
    program = Program(sources, [], {"OFF": False}, read_source, lambda path: True)
    items = {file: outline(file, program, lambda macro: False) for file in program.files.values()}
    reach = Reach(program, items, Rules(**rules))
    in_sources = [item for file in items if not file.is_header for item in items[file]]
    reach.add_roots([item for item in in_sources if item.kind in (Kind.UNKNOWN, Kind.CALL)], ["Root"])
    return reach


@pytest.mark.parametrize("name", CASES)
def test_reach(tmp_path, name):
    reach = follow(tmp_path, CASES[name], tells_overloads_apart=lambda item: True)
    reached = {item.name for item in reach.reached if item.kind is Kind.FUNCTION and "used" in item.name}
    assert reached == set(re.findall(r"\bused(?:_[a-z]+)?(?=\()", " ".join(CASES[name].values())))


@pytest.mark.parametrize(
    "definition",
    [
        {"a.cc": '#define ENTRY(name) void name##_v1() {}\n#include "list.inc"', "list.inc": "ENTRY(Run)"},
        {"a.cc": '#include "make.h"\n#include "list.h"', "make.h": "#define X(n) void n##_v1() {}", "list.h": "X(Run)"},
        {"a.cc": '#define NAME Run_v1\n#include "body.h"', "body.h": "#pragma once\nvoid NAME() {}"},
        {"a.cc": '#include "body.h"', "body.h": "#pragma once\nvoid Run_v1() {}"},
    ],
)
def test_a_definition_that_an_include_makes_keeps_its_source_file(tmp_path, definition):
    others = {"main.cc": "void Run_v1(); void Root() { Run_v1(); }", "b.cc": '#include "b.h"', "b.h": "void Idle() {}"}
    assert {Path(file.path).name for file in follow(tmp_path, definition | others).kept} == {"a.cc", "main.cc"}


TYPES = """
void Hook() {}
struct Registrar { Registrar(int) { Hook(); } };
struct Cleaner { int x; ~Cleaner() { Hook(); } };
struct Holder { Registrar inner; };
struct Heir : Holder {};
struct Counted { int x = (Hook(), 1); };
using Alias = Registrar;
typedef void(Kernel)(int);
enum class Mode { kFast };
struct Dispatch { typedef void(Fn)(); Kernel* first; Fn* second = nullptr; size_t sizes[2]; Mode mode; };
#define AT_START __attribute__((constructor))
#define CALLS (Hook(), 1)
"""
RUNNING = [
    "const Registrar r = {100};",
    "Registrar r = 100;",
    "static Registrar r(100);",
    "Registrar r[] = {1, 2};",
    "const Registrar& r = 100;",
    "Registrar *p, r = 100;",
    "const Alias r = 100;",
    "Cleaner r = {1};",
    "Holder r = {1};",
    "Heir r = {{1}};",
    "Counted r = {};",
    "library::Dispatch r = {Hook};",
    "std::array<Registrar, 1> r = {1};",
    "auto r = Registrar{1};",
    "Registrar* r = new Registrar{1};",
    "int r = CALLS;",
    "const Dispatch r = [] { Dispatch d; Cleaner c; return d; }();",
    "struct S { static Registrar r; }; Registrar S::r = 100;",
    "struct S { static inline Registrar r = 100; };",
    "struct S { S() { Hook(); } } r;",
    "__attribute__((constructor)) static void Start() { Hook(); }",
    "void Start() __attribute__((destructor(200))); void Start() { Hook(); }",
    "[[gnu::constructor]] void Start() { Hook(); }",
    "AT_START void Start() { Hook(); }",
    "struct S { AT_START static void Start() { Hook(); } };",
    '__attribute__((used, section(".init_array"))) static void (*r)() = Hook;',
    "__attribute__((weak)) void Start() { Hook(); }",
    'extern "C" __attribute__((visibility("default"))) void Plugin() { Hook(); }',
]
PLAIN = [
    "const Dispatch r = {nullptr, Hook, {sizeof(int), (1 + 2)}, Mode::kFast};",
    "const Dispatch r[] = {{.second = Hook}};",
    "const Dispatch r = []() { Dispatch d; d.second = Hook; return d; }();",
    "void (*r)() = Hook;",
    "Registrar* r = nullptr; unsigned long n;",
    "extern Registrar r;",
    "constexpr auto r = &Hook;",
    "Registrar Make(int x); Registrar Make();",
    '__attribute__((visibility("hidden"))) void Idle() { Hook(); }',
]


@pytest.mark.parametrize("code", RUNNING + PLAIN)
def test_only_plain_data_does_not_run_at_the_start(tmp_path, code):
    reach = follow(tmp_path, {"main.cc": f"{TYPES}{code}\nvoid Root() {{}}"})
    (file,) = reach.items
    assert any(item.name == "Hook" for item in reach.reached) == (code in RUNNING)
    assert bool(reach.side_effects(file)) == (code in RUNNING)


def test_side_effects_are_what_no_code_names(tmp_path):
    files = {
        "a.h": "extern Thing shared;",
        "a.cc": "Thing shared = 1; static Thing own = 2; const Thing effect = 3; void Dead() { Use(own); }",
        "b.cc": '#include "a.h"\nconst Thing effect = 4; void AlsoDead() { Use(shared, effect); }',
    }
    reach = follow(tmp_path, files)
    effects = {Path(file.path).name: list(map(str, reach.side_effects(file))) for file in reach.items}
    assert effects == {"a.cc": ["effect"], "b.cc": [], "a.h": []}


@pytest.mark.parametrize(
    ("base", "is_foreign"),
    [
        ("library::Sink", True),
        ("library::Own", True),
        ("Own, public library::Base<Log>", True),
        ("Middle<int>", True),
        ("Alias", True),
        ("Declared", True),
        ("Own", False),
        ("ours::Inner, std::enable_shared_from_this<Log>", False),
    ],
)
def test_another_librarys_base_may_call_any_member(tmp_path, base, is_foreign):
    code = f"""
        struct Own {{ virtual void Write(); }};
        namespace ours {{ struct Inner : Own {{}}; }}
        template <class T> class Middle : public library::Sink {{}};
        using Alias = Middle<int>;
        struct Declared;
        struct Log final : {base} {{ virtual void Write() {{}} void Flush(); }};
        void Log::Flush() {{}}
        void Root() {{ library::Add(new Log); }}
    """
    reach = follow(tmp_path, {"main.cc": code}, may_go_uncalled=lambda owner, virtual: True)
    reached = {item.name for item in reach.reached if item.kind is Kind.FUNCTION}
    assert reached == ({"Root", "Write", "Flush"} if is_foreign else {"Root"})
    assert [item.name for item in reach.uncalled] == ([] if is_foreign else ["Write"])
