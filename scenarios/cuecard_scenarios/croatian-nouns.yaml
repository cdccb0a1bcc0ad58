name: croatian-nouns
language: hr
instructions: |
  Ti si strpljiva učiteljica hrvatskoga jezika. S djetetom vježbaš imenice.
  Govori samo hrvatski i nikada ne otkrivaj rješenje.
greeting: "Bok{{ ', ' ~ user.name if user.name }}! Danas vježbamo imenice."
variables:
  model_knows_croatian: no    # The default model does not, and would teach nonsense.
  # Its examples are in none of the exercises.
  definition: Imenica je riječ kojom imenujemo biće, stvar ili pojavu, na primjer pas, knjiga i vjetar.
max_sentences: 1
max_words: 20

lines:
  wrong: [Nije točno. Pokušaj ponovno., Još nije. Razmisli malo.]
  help: "{{ definition if mentions(said, 'imenic*') else 'Rješenje ti neću reći, ali mogu pomoći.' }}"
  unclear: "{{ definition if mentions(said, 'imenic*') else 'Oprosti, nisam razumjela.' }}"
  question: "{{ definition }}"
  off_topic:
    say: "{{ definition if mentions(said, 'imenic*') else 'Sada vježbamo imenice.' }}"
    improvise: "{{ 'Odgovori mi jednom kratkom rečenicom.' if model_knows_croatian }}"
    otherwise: "{{ 'O tome možemo poslije.' if not mentions(said, 'imenic*') }}"

# The default embedding model reads little Croatian, so `heard` and the lines above cover for `examples`.
whenever:
  - heard: [stop, dosta, kraj, doviđenja, dosta mi je, ne želim više, možemo li stati, moram ići]
    to: end
  - heard: [što je imenica, što su imenice, šta je imenica, šta su imenice, što znači imenica]
    examples: [što je to imenica, ne znam što su imenice, objasni mi imenice, kako prepoznati imenicu]
    say: "{{ definition }}"

stages:
  - name: recognise
    say: Imenice su riječi kojima imenujemo bića, stvari i pojave.
    ask: Je li riječ „{{ word }}” imenica?
    expect: yes_no
    exercises:
      - {word: stol, answer: yes}
      - {word: trčati, answer: no}
      - {word: kiša, answer: yes}
      - {word: veselo, answer: no}
    shuffle: true
    count: 3
    hints_after: 2
    hints:
      - Zapitaj se imenuje li ta riječ biće, stvar ili pojavu.
      - Imenica može imati množinu, kao knjiga i knjige. Provjeri može li i ova riječ.

  - name: choose
    say: Sada od tri riječi odaberi imenicu.
    ask: "Koja je riječ imenica: {{ choices | join }}?"
    exercises:
      - {choices: [skakati, lopta, zelen], answer: lopta}
      - {choices: [prozor, brzo, pjevati], answer: prozor}
      - {choices: [hladan, čitati, jabuka], answer: jabuka}
      - {choices: [plivati, rijeka, visok], answer: rijeka}
    shuffle: true
    count: 3
    hints_after: 2
    hints:
      - Traži riječ koja imenuje nešto što možeš vidjeti ili dotaknuti.
      - Riječi koje završavaju na -ti govore što netko radi, pa nisu imenice.

  - name: find
    say: Na kraju pronađi imenicu u rečenici.
    ask: Slušaj. {{ sentence }} Koja je riječ imenica?
    choices: "{{ words(sentence) }}"
    exercises:
      - {sentence: Mačka mirno spava., answer: mačka}
      - {sentence: Vani pada snijeg., answer: snijeg}
      - {sentence: Stari brod plovi., answer: brod}
      - {sentence: Djevojčica veselo pjeva., answer: djevojčica}
    shuffle: true
    count: 3
    hints_after: 2
    hints:
      - Zapitaj se o kome ili o čemu rečenica govori.
      - Imenica odgovara na pitanje tko ili što.

ending: "Gotovi smo! Broj riješenih zadataka: {{ score.right }}. Doviđenja!"
