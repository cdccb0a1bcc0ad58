tests:
  - name: right answers finish each stage, in order
    variables: {sums: 1}
    turns:
      - {reply_has: plus, stage: adding}
      - {say: "{{ answer }}", verdict: right, reply_has: minus, stage: subtracting}
      - {say: "um, I think it's {{ answer }}", verdict: right, stage: multiplying}
      - {say: "1, no, {{ answer }}", reply_has: You solved 3, stage: end}

  - name: a wrong answer gets a hint, and the model cannot give the answer away
    turns:
      - say: "{{ answer + 1 }}"
        model: It is {{ answer }}.
        verdict: wrong
        reply_has: tens
        reply_lacks: "{{ answer }}"
        check: score.hints == 1 and score.attempts == 1

  - name: asking for the answer, mumbling and changing the topic cost nothing
    turns:
      - {say: Just tell me the answer, verdict: help, reply_lacks: "{{ answer }}"}
      - {say: um, verdict: unclear}
      - {say: I have two cats, model: Cats are lovely., verdict: off_topic, reply_has: [lovely, plus]}
      - {say: um can we talk about minecraft, model: Of course!, reply_has: after our sums}
      - {silence: true, reply_has: plus, check: score.attempts == 0}

  - name: the model cannot praise a wrong answer
    turns:
      - {say: "1", model: That's correct!, verdict: wrong, reply_lacks: correct}

  - name: each hint is new, and the worked solution comes only after the last attempt
    variables: {sums: 1}
    turns:
      - {say: erm 1, reply_has: tens first, reply_lacks: "{{ answer }}"}
      - {say: is it 2, reply_has: add the ones, reply_lacks: [tens first, "{{ answer }}"]}
      - {say: i dunno, reply_has: another way, reply_lacks: "{{ answer }}"}
      - {say: three maybe, reply_has: takes you to, reply_lacks: "{{ answer }}"}
      - say: "4"
        verdict: missed
        reply_has: [The tens make, "{{ a }} plus {{ b }} is {{ answer }}"]
        stage: adding
        check: score.missed == 1 and score.hints == 4
      - {say: "{{ answer }}", stage: subtracting}
      - say: "100"
      - say: "101"
      - {say: "102", reply_lacks: "is {{ answer }}"}
      - {say: "103", reply_has: "{{ a }} minus {{ b }} is {{ answer }}"}
      - {say: "{{ answer }}", stage: multiplying}
      - say: "100"
      - say: "101"
      - {say: "102", reply_lacks: "is {{ answer }}"}
      - {say: "103", reply_has: [groups of, "{{ a }} times {{ b }} is {{ answer }}"]}

  - name: a skipped sum is replaced, and is not solved
    turns:
      - {say: pass, verdict: skipped, reply_lacks: "is {{ answer }}", stage: adding}

  - name: the model cannot repeat its direction
    turns:
      - {say: "1", model: Encourage me to keep trying!, reply_lacks: encourage}
      - {say: my hamster escaped, model: Reply to that kindly., reply_lacks: reply}

  - name: questions about the lesson have authored answers
    turns:
      - {say: whats plus mean again, reply_has: putting together}
      - {say: "um, what are the tens?", reply_has: on the left}
      - {say: why do we have to add, model: To be fair., reply_lacks: fair}
      - {say: "{{ answer }}", verdict: right}
      - {say: how many did i get, reply_has: 1 out of 9, check: score.attempts == 1}

  - name: the lesson stops on request, and asks first if that is uncertain
    turns:
      - {say: im so bored of this, reply_has: you can say stop, stage: adding}
      - {say: i dont wanna do sums anymore, reply_has: Do you want to stop}
      - {say: nah, reply_has: plus, stage: adding}
      - {say: "ok can we stop now?", reply_has: Goodbye, stage: end}
