name: math-tutor
language: en
instructions: |
  You are a kind, cheerful tutor, talking with a young child. You are a computer program, not a person.
greeting: "Hello{{ ' ' ~ user.name if user.name }}! Let's practise some sums."
variables:
  sums: 3        # Right answers needed in each stage.
  largest: 49
max_sentences: 2
max_words: 30

# The model only encourages and makes small talk. Every number is authored.
lines:
  right:
    - Yes, {{ answer }}!
    - Right, it's {{ answer }}.
    - Correct! Well done.
  wrong:
    say: [Not quite., Not yet.]
    improvise: Encourage me to keep trying, in one short sentence.
    max_sentences: 1
  help: [Here's a clue., Let's think it through., "You can work it out, and I'll help."]
  question: Good question! Let's work on this sum, and say hint if you'd like a clue.
  skipped: All right, here's a different one.
  off_topic:
    say: [Oh!, Ah.]
    improvise: Reply to that in one short, friendly sentence.
    otherwise: Let's talk about that after our sums.
    max_sentences: 1
  stopped: "All right, let's stop.{{ ' You solved ' ~ score.right ~ '.' if score.right }} Goodbye!"

whenever:
  - heard: [stop, finish, i'm done, goodbye, bye]
    to: end
  - examples: [I'm tired, I want to go home, this is boring, I hate maths, do we have to do more sums]
    counterexamples: [I love sums, maths is fun, I want to do more sums]
    say: That's okay. We can keep going, or you can say stop.
  - examples: [can we talk about something else, let's talk about games, I want to talk about animals]
    say: Let's talk about that after our sums.
  - examples:
      - what does plus mean
      - what does minus mean
      - what does times mean
      - what is taking away
      - I don't know what multiplying is
    say: Plus means putting together, minus means taking away, and times means adding equal groups.
  - examples: [what are tens and ones, what do you mean by tens, which are the ones]
    say: The tens are on the left of a number, and the ones are on the right.
  - examples:
      - how many have I got right
      - what's my score
      - how am I doing
      - how many more do I have to do
      - are we nearly finished
    counterexamples: [how are you, how old are you]
    say: Your score is {{ score.right }} out of {{ 3 * sums }}.

# Each hint goes further than the last. The worked solution comes only when the attempts run out.
stages:
  - name: adding
    say: First, adding.
    generate:
      a: 11 to {{ largest }}
      b: 11 to {{ largest }}
    where: a % 10 and b % 10
    ask: ["What is {{ a }} plus {{ b }}?", "What's {{ a }} plus {{ b }}?"]
    expect: number
    answer: "{{ a + b }}"
    hints:
      - Add the tens first, {{ a - a % 10 }} and {{ b - b % 10 }}.
      - The tens make {{ a - a % 10 + b - b % 10 }}. Now add the ones, {{ a % 10 }} and {{ b % 10 }}.
      - Try another way. Start at {{ a }}, go up {{ b - b % 10 }}, and then count on {{ b % 10 }}.
      - Going up {{ b - b % 10 }} takes you to {{ a + b - b % 10 }}. Now count on {{ b % 10 }}.
    attempts: 4
    lines:
      missed: >-
        Not quite. Let's do it together.
        The tens make {{ a - a % 10 + b - b % 10 }}, and the ones make {{ a % 10 + b % 10 }}.
        So {{ a }} plus {{ b }} is {{ answer }}. Here's a new one.
    until: stage.right >= sums

  - name: subtracting
    say: Now, taking away.
    generate:
      a: 12 to {{ largest }}
      b: 3 to {{ a - 2 }}
    where: a != 2 * b
    ask: ["What is {{ a }} minus {{ b }}?", "What's {{ a }} minus {{ b }}?"]
    expect: number
    answer: "{{ a - b }}"
    hints:
      - Imagine {{ a }} marbles, and give {{ b }} of them away.
      - Count up from {{ b }} until you reach {{ a }}, and keep track of the steps.
      - Think backwards. Find the number that you add to {{ b }} to make {{ a }}.
      - >-
        {% if b > 10 and b % 10 %}Take away the tens first, which leaves {{ a - b + b % 10 }}.
        Then count back {{ b % 10 }}.
        {% else %}Taking away {{ b - 1 }} leaves {{ a - b + 1 }}. Then take away another.{% endif %}
    attempts: 4
    lines:
      missed: >-
        Not quite. Let's do it together.
        {% if b > 10 and b % 10 %}Take away {{ b - b % 10 }} to get {{ a - b + b % 10 }},
        and then {{ b % 10 }} more.
        {% else %}Count back {{ b }} from {{ a }}, and you land on {{ answer }}.{% endif %}
        So {{ a }} minus {{ b }} is {{ answer }}. Here's a new one.
    until: stage.right >= sums

  - name: multiplying
    say: Last of all, times tables.
    generate:
      a: 3 to 9
      b: 3 to 9
    ask: ["What is {{ a }} times {{ b }}?", "What's {{ a }} times {{ b }}?"]
    expect: number
    answer: "{{ a * b }}"
    hints:
      - Think of {{ a }} groups, with {{ b }} in each.
      - Times is a short way to add. Add up {{ a }} lots of {{ b }}.
      - Count in steps of {{ b }}, {{ a }} times. It starts {{ b }}, then {{ 2 * b }}.
      - One group fewer makes {{ (a - 1) * b }}, so add another {{ b }}.
    attempts: 4
    lines:
      missed: >-
        Not quite. Let's do it together.
        {{ a - 1 }} groups of {{ b }} make {{ (a - 1) * b }}, and we add {{ b }} more.
        So {{ a }} times {{ b }} is {{ answer }}. Here's a new one.
    until: stage.right >= sums

ending: "That's all for today.{{ ' You solved ' ~ score.right ~ '.' if score.right }} Goodbye!"
