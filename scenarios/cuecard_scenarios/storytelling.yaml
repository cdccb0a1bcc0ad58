name: storytelling
language: en
instructions: |
  You and a child are making up a gentle story, one sentence each.
  {{ "The story is about " ~ theme ~ "." if theme }}
greeting: Let's make up a story together, one sentence each.
variables:
  theme: ""
  rounds: 4
  story: ""
  # A story can be about anything, so `refuse` tells it from a change of topic by its grammar.
  articles: [a, an, the]
  speech: [said, says, asked, asks, wonder*, shout*, whisper*, yell*, cried, called out, thought, replied]
  narration: [he, she, they, him, his, their, once, one day, suddenly, then, maybe, what if, i think]
  here_and_now: [you, your, my, me, i'm, i've, we, we're, our, let's, today, tonight, tomorrow, yesterday]
  question_words: [what, what's, whats, who, who's, where, why, how, which, is, are, do, does, can]
  present_tense: [is, are, do, does, can, have, what's, whats, who's]
max_sentences: 1
max_words: 70
silence_seconds: 30

lines:
  help:
    say: Here's an idea.
    improvise: Suggest one thing that could happen in the story, in one short sentence.
    otherwise: Someone new could arrive.
  required: It's your turn, and anything you like can happen.
  stopped:
    say: All right, let's stop here.
    improvise: "{{ 'Retell our story so far in three short sentences.' if story }}"
    otherwise: Goodbye!
    max_sentences: 4
phrases:
  help: [you go, you start, your turn]

whenever:
  - heard: [the end, stop, finish]
    examples: [that's the end of the story, let's finish the story now, the story is over]
    to: end
  - examples:
      - can we talk about something else
      - let's play a different game
      - tell me a joke
      - sing a song
      - change the subject
    say: Let's stay with our story.
  - examples: [what has happened so far, what was the story again, remind me of the story]
    say: "{{ 'Here is your part so far.' ~ story if story else 'We have not begun yet.' }}"

stages:
  - name: telling
    ask:
      - "{{ 'How does it begin?' if stage.turns == 0 else 'What happens next?' }}"
      - "{{ 'How does it begin?' if stage.turns == 0 else 'And then?' }}"
    count: "{{ rounds }}"
    refuse:
      # "Who is there?" asked the fox.
      - if: >-
          sentences(said) > (2 if ('"' in said or mentions(said, speech)) and ("?" in said or "!" in said) else 1)
        say: One sentence at a time, please.
      # What is the capital of France?
      - if: >-
          words(said) and words(said)[0] not in articles
          and '"' not in said and not mentions(said, speech, narration)
          and ("?" in said or words(said)[0] in question_words)
          and mentions(said, present_tense, here_and_now)
        say: Let's stay with our story.
      # I have two cats.
      - if: >-
          words(said) and words(said)[0] not in articles
          and '"' not in said and not mentions(said, speech, narration)
          and ("i" in words(said) or mentions(said, here_and_now))
        say: Let's stay with our story. If that's part of it, start with "one day".
    lines:
      answered:
        improvise: Continue the story from there, with one short sentence.
        otherwise: I like that.
    set:
      story: "{{ story }} {{ said }}"

ending:
  say: The end!
  improvise: "{{ 'Retell our whole story in three short sentences.' if story else 'Say goodbye.' }}"
  otherwise: "{{ 'Here is your part of it.' ~ story if story }}"
  max_sentences: 4
