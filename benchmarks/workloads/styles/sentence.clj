;; Keywords and lists: a grammar makes a sentence whose length is roughly known. Result: its nouns.
(ns sentence
  (:use [anglican core emit runtime]))

(defm noun-phrase []
  (case (sample (categorical {:plain 0.6 :adjective 0.25 :relative 0.15}))
    :plain (list :the :noun)
    :adjective (cons :big (noun-phrase))
    :relative (concat (noun-phrase) [:that :verb] (noun-phrase))))

(defquery sentence []
  (let [words (concat (noun-phrase) [:verb] (noun-phrase))]
    (observe (normal (count words) 2) 11.0)
    (count (filter #(= % :noun) words))))
