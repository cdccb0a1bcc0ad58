name: reception
instructions: You are the receptionist at an office. Be brief and polite.
greeting: Welcome!
max_sentences: 1
resume: false
after_ending: restart

lines:
  off_topic:
    improvise: Reply to that in one short, polite sentence.

whenever:
  - heard: [cancel, never mind, goodbye]
    to: end

stages:
  - name: visitor
    ask: What is your name?
    strip: [hello, hi, um, my name is, my name's, i am, i'm, it's, this is]
    refuse:
      - if: length(words(given)) > 4
        say: Just your name, please.
    save: visitor

  - name: team
    ask: Are you here for sales, support or accounts?
    choices:
      sales: [buy, quote]
      support: [repair, broken]
      accounts: [invoice, bill]
    save: team
    tools: [opening_hours]

  - name: party
    ask: How many of you are there?
    expect: number
    refuse:
      - if: given < 1 or given > 12 or given != round(given)
        say: I can sign in from 1 to 12 people.
    save: party

  - name: confirm
    ask: "{{ visitor }}, a party of {{ party }}, for {{ team }}. Is that right?"
    expect: yes_no
    next:
      - if: given == no
        to: visitor

  - name: sign_in
    call:
      tool: sign_in
      with: {visitor: "{{ visitor }}", team: "{{ team }}", party: "{{ party }}"}
      on_failure: apologise
    save: badge

  - name: done
    say: Your badge is number {{ badge.number }}. Please wait in {{ badge.room }}.
    next: end

  - name: apologise
    say: I could not sign you in. Please ring the bell.

ending: Goodbye!
