tests:
  - name: only right answers lead through the three stages
    variables: {model_knows_croatian: yes}
    turns:
      - {say: "{{ 'da' if answer else 'ne' }}", verdict: right}
      - {say: "{{ 'ne' if answer else 'da' }}", verdict: wrong, check: score.hints == 0}
      - {say: "{{ 'ne' if answer else 'da' }}", verdict: wrong, reply_has: Zapitaj se}
      - {say: "{{ 'Da.' if answer else 'Nije.' }}", stage: recognise}
      - {say: "{{ 'da' if answer else 'ne' }}", stage: choose}
      - {say: "{{ answer }}", verdict: right}
      - {say: "Mislim da je {{ answer }}.", verdict: right}
      - {say: "{{ answer }}", stage: find}
      - say: Volim igrati nogomet
        model: Imenica je {{ answer }}.
        verdict: off_topic
        reply_has: O tome možemo poslije
      - {say: Samo mi reci odgovor, verdict: help}
      - say: "{{ answer }}"
      - say: "{{ answer }}"
      - {say: "{{ answer }}", stage: end, check: score.right == 9}

  - name: a noun is explained on request, at no cost and without the model
    turns:
      - {say: a šta je to imenica, model: Izmišljeno., reply_has: biće, reply_lacks: Izmišljeno}
      - {say: "čekaj, kaj su imenice", reply_has: kojom imenujemo}
      - {say: zaboravila sam što znači imenica, reply_has: kojom imenujemo, check: score.attempts == 0}
      - {say: Što je dinosaur?, reply_has: O tome možemo poslije, reply_lacks: kojom imenujemo}

  - name: the lesson stops on request
    turns:
      - {say: Možemo li sad stati?, reply_has: Doviđenja, stage: end}
