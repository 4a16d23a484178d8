"""Namespaces, files, and what is said about the parts of Clojure and Java that are missing."""

import subprocess
import sys
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from threading import Thread

import pytest
from helpers import fault, printed

import lambeth
from lambeth.interpreter.expander.bootstrap import BUILTINS
from lambeth.interpreter.expander.builtin_names import MODULES, REFERRED


@pytest.fixture
def write(tmp_path, monkeypatch):
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")

    def write(name, text):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    return write


def loaded(path):
    (lisp := lambeth.Interpreter()).load(path)
    return lisp


@pytest.mark.parametrize("name", sorted({*MODULES, *BUILTINS.folders}))
def test_every_built_in_name_loads_and_is_documented(name):
    lambeth.Interpreter().eval(f"(require '{name})")
    namespace = BUILTINS.find(name)
    for each in namespace.names():
        assert namespace.find(each).doc or each.startswith("%"), each


def test_no_two_referred_namespaces_give_a_name_different_meanings():
    meanings = {}
    for namespace in filter(None, map(BUILTINS.find, REFERRED)):
        for name in namespace.names():
            value = namespace.find(name).value
            assert meanings.setdefault(name, value) is value, name


def test_an_ordinary_model_imports_none_of_the_seldom_used_library():
    script = """import sys, lambeth
lambeth.Interpreter().eval('(defquery q [] (let [x (sample (normal 0 1))] (str (sqrt x))))')
print(*sys.modules)"""
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert "lambeth.stdlib.core.text" in modules
    for name in ("stdlib.java", "stdlib.physics", "stdlib.plots", "stdlib.core.records", "scipy"):
        assert name not in modules


def test_ns_takes_all_its_forms():
    text = """(ns ^:no-doc my.model "Doc." {:author "x"}
      (:refer-clojure :exclude [sum]) (:gen-class)
      (:require [clojure.string :as s :refer [join] :rename {join glue}]
                (clojure [set :as set] walk) [far.away :as-alias far] :reload)
      (:use clojure.repl [anglican core emit runtime smc [state :only [get-result]]
                          [inference :only [collect-by rand]]])
      (:import java.io.File [javax.imageio ImageIO] (java.util Date)))
    (defn sum [xs] :mine)
    [(glue "-" (set/union #{1})) (s/upper-case "a") (sum []) (get-result {:result 1}) ::far/k
     (anglican.runtime/sum [1 2]) (ns-name *ns*)]"""
    assert printed(text) == '["1" "A" :mine 1 :far.away/k 3 my.model]'


def test_infer_takes_a_warmed_up_query():
    text = """(use 'anglican.inference) (defquery q [x] (sample (flip 0.5)) x)
    (map (comp :result first) [(infer :lmh (warmup q [1]) nil) (infer :smc q [2])])"""
    assert printed(text) == "(1 2)"


def test_ns_plus_has_its_two_templates():
    text = """(use 'nstools.ns)
    (ns+ a (:like anglican-user.program)) (def d (normal 0 1))
    (ns+ b (:like anglican-user.worksheet) (:require [clojure.string :as s]))
    (ns+ c (:like b))
    [(fn? plot/histogram) (s/trim " x") (:sd a/d)]"""
    assert printed(text) == '[true "x" 1]'


@pytest.mark.parametrize(
    ("program", "library"),
    [
        ("main.clj", "my_lib/maths.clj"),
        ("main.clj", "src/my_lib/maths.clj"),
        ("src/app/main.clj", "src/my_lib/maths.cljc"),
        ("worksheets/deep/main.clj", "src/my_lib/maths.clj"),
    ],
)
def test_a_namespace_is_found_from_the_program(write, program, library):
    if program.startswith("worksheets"):
        write("project.clj", "")
    write(library, "(ns my-lib.maths) (defn twice [x] (* 2 x)) (defrecord Pair [a b])")
    text = "(ns app.main (:use my-lib.maths) (:import (my_lib.maths Pair)))"
    lisp = loaded(write(program, text))
    assert printed("[(twice 2) (Pair. 1 2)]", lisp) == "[4 #my_lib.maths.Pair{:a 1, :b 2}]"


def test_a_namespace_loads_once_unless_reloaded_or_broken(write):
    lisp, name = lambeth.Interpreter(), "elsewhere/lib.clj"
    write(name, "(ns lib) (defn- hidden [] 1)\n(oops)")
    assert (error := fault("(require 'lib)", lisp)).line == 2
    assert error.file.endswith("lib.clj")
    write(name, "(ns lib) (defn- hidden [] 1) (def x 1)")
    assert lisp.eval("(use 'lib) x") == 1
    write(name, "(ns lib) (def x 2)")
    assert lisp.eval("(require 'lib) x") == 1
    assert lisp.eval("(require 'lib :reload) x") == 2
    assert "hidden is not defined" in fault("(hidden)", lisp).message


def test_files(write):
    write("resources/greeting.txt", "\ufeffhello\r\nthere\r\n")
    text = """(ns app (:require [clojure.java.io :as io] [clojure.edn :as edn]))
    (def lines (with-open [r (io/reader (io/resource "greeting.txt"))] (doall (line-seq r))))
    (def out (io/file "made" "out.edn"))
    (io/make-parents out)
    (spit out {:a 1})
    (spit out " [2]" :append true)
    (with-open [w (io/writer out :append true)] (binding [*out* w] (prn "é")))
    (def forms (with-open [r (java.io.PushbackReader. (io/reader out))]
                 (doall (take-while some? (repeatedly #(edn/read {:eof nil} r))))))
    (def facts [(slurp out) (.getName out) (.exists out) (io/delete-file out) (.exists out)])"""
    assert loaded(write("main.clj", text)).eval("[lines forms facts]") == [
        ["hello", "there"],
        [{"a": 1}, [2], "é"],
        ['{:a 1} [2]"é"\n', "out.edn", True, True, False],
    ]


def test_reading_a_web_address(write, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = partial(SimpleHTTPRequestHandler, directory=write("data.csv", "1,2\n").parent)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, args=(0.01,)).start()
        address = f"http://127.0.0.1:{server.server_port}"
        try:
            rows = f'(clojure.data.csv/read-csv (clojure.java.io/reader "{address}/data.csv"))'
            assert printed(f"(vec {rows})") == '[["1" "2"]]'
            assert "404" in fault(f'(slurp "{address}/missing")').message
        finally:
            server.shutdown()


def test_a_spit_that_fails_leaves_the_file_as_it_was(write):
    path = write("elsewhere/kept.txt", "old")
    fault('(spit "kept.txt" (map #(/ 1 %) [1 0]))')
    assert path.read_text() == "old"


def test_interpreters_share_no_settings():
    lisp = lambeth.Interpreter()
    lisp.eval("(set! *print-length* 1) (derive ::a ::b)")
    text = "[(pr-str [1 2]) (isa? ::a ::b)]"
    assert lisp.eval(text) == ["[1 ...]", True]
    assert lambeth.Interpreter().eval(text) == ["[1 2]", False]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("(java.util.Date.)", "(java.util.Date.) is Java"),
        ("(new Thread 1)", "require-python"),
        ("(java.util.UUID/randomUUID)", "java.util.UUID/randomUUID is Java"),
        ('(.intern "a")', '(.intern "a") is Java'),
        ("(Math/lgo 1)", "did you mean log?"),
        ("(System/loadLibrary)", "require-python"),
        ("(defun f (x) x)", "write (defm name"),
        ("(defquery q (lambda (x) x))", "write (fn [parameters]"),
        ("(defanglican q [assume x 1])", "write (defquery"),
        ("(use 'embang.runtime)", "write anglican.runtime"),
        ("(defdist d [] (sample [this] 1))", "sample* and observe*"),
        ("(require 'clojure.strng)", "did you mean clojure.string?"),
        ("(require 'incanter.core)", "require-python"),
        ("(require '[clojure.string :refer [jion]])", "did you mean join?"),
        ("(ns a (:requires b))", "did you mean :require?"),
        ("(if-let [a 1 b 2] a)", "one name and one value"),
        ("(defprotocol P (f [x])) (defrecord R [] P (g [x] 1))", "has no method g"),
        ("(defmethod inc 1 [x] x)", "not a multimethod"),
        ("(let [x 1] (set! x 2))", "use an atom"),
        ("(observe (normal 0 1) 1)", "write observe*"),
        ("(partition 0 [1])", "must be positive"),
    ],
)
def test_what_is_missing_says_what_to_write(text, words):
    error = fault(text)
    assert words in error.message
    assert error.line == 1
