tests:
  - name: each side adds one sentence, and the story is retold at the end
    variables: {rounds: 2}
    turns:
      - reply_has: How does it begin
      - {say: A fox woke up. It was hungry., verdict: refused, reply_has: One sentence}
      - say: A fox woke up.
        model: It smelled pancakes. Then it ran off.
        reply_has: pancakes
        reply_lacks: ran off
      - {say: "What is the capital of France?", verdict: refused, reply_has: our story}
      - say: The fox ate them all.
        model: A fox woke up and ate the pancakes.
        reply_has: The end! A fox woke up and ate the pancakes
        stage: end

  - name: a sentence of the story may hold a question
    variables: {rounds: 9}
    turns:
      - {say: so the fox asked the owl can you help me, verdict: answered}
      - {say: '"Where is my hat?" grumbled the badger.', verdict: answered}
      - {say: "but who took it?", verdict: answered}
      - {say: i think the crow should give it back, verdict: answered, check: stage.turns == 4}

  - name: a change of topic is left out of the story, and costs no turn
    turns:
      - {say: a fox woke up, verdict: answered}
      - {say: i had pizza for lunch, model: The fox ate pizza., reply_has: our story, reply_lacks: pizza}
      - {say: whats your favourite colour, reply_has: our story}
      - {say: how far away is the moon, reply_has: our story}
      - {say: sing a song for us, reply_has: our story}
      - {say: "%", check: "'lunch' not in story and 'moon' not in story"}
      - {say: one day i met the fox, verdict: answered}

  - name: the child can ask for an idea, and can stop
    turns:
      - {say: a fox woke up, model: Continue the story from there., reply_lacks: continue}
      - {say: "wait, what happened so far?", reply_has: a fox woke up}
      - {say: um you go, model: It could rain., verdict: help, reply_has: rain}
      - {say: i dont want to do this any more, reply_has: Do you want to stop}
      - {say: yeah, model: A fox woke up., reply_has: A fox woke up, stage: end}
