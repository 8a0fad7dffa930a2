"""Model-written questions on other subjects and in other languages: (question, rephrasing, another on its topic)."""

TRIPLES = [
    (
        "Which organ filters waste out of the blood?",
        "What part of the body removes waste products from blood?",
        "Which organ pumps blood around the body?",
    ),
    (
        "Why did the Western Roman Empire fall?",
        "What caused the collapse of the Roman Empire in the West?",
        "Who was the first emperor of Rome?",
    ),
    (
        "Write a Python function that reverses a string.",
        "In Python, implement a function returning a string backwards.",
        "Write a Python function that sorts a list of dates.",
    ),
    (
        "Can a landlord enter my flat without telling me?",
        "Is my landlord allowed to come into my apartment with no notice?",
        "Can a landlord keep my deposit for normal wear?",
    ),
    (
        "How long should I boil an egg for a runny yolk?",
        "How many minutes does a soft-boiled egg need?",
        "How long do eggs keep in the fridge?",
    ),
    (
        "Explain why the sky looks blue during the day.",
        "What makes the daytime sky appear blue?",
        "Explain why the moon changes shape during the month.",
    ),
    (
        "What happens to prices when supply falls and demand stays the same?",
        "If demand is unchanged but less is supplied, how does the price move?",
        "What happens to unemployment when interest rates rise?",
    ),
    (
        "How do I undo my last commit in git?",
        "What is the way to revert the most recent git commit?",
        "How do I rename a branch in git?",
    ),
    (
        "A patient has a fever, a stiff neck and a headache. What is the likely diagnosis?",
        "What condition is most probable in someone with headache, neck stiffness and a high temperature?",
        "A patient has chest pain that spreads to the left arm. What is the likely diagnosis?",
    ),
    (
        "Summarise the plot of Hamlet in a few sentences.",
        "Briefly tell me what happens in Hamlet.",
        "Summarise the plot of Macbeth in a few sentences.",
    ),
    ("为什么冬天的白天比夏天短?", "冬季白昼比夏季短的原因是什么?", "为什么夏天经常下雷阵雨?"),
    ("我忘记了登录密码,应该怎么办?", "登录密码想不起来了,如何找回?", "我想修改收货地址,应该怎么办?"),
    ("请介绍一下长城的历史。", "能讲讲长城的历史由来吗?", "请介绍一下故宫的建筑特点。"),
    ("植物是怎样利用阳光制造养分的?", "植物如何通过阳光来合成养料?", "植物是怎样传播种子的?"),
    (
        "Wie kann ich meinen Handyvertrag kündigen?",
        "Was muss ich tun, um meinen Mobilfunkvertrag zu beenden?",
        "Wie kann ich mein Handy im Ausland benutzen?",
    ),
    (
        "Warum schwimmt Eis auf Wasser?",
        "Aus welchem Grund geht Eis im Wasser nicht unter?",
        "Warum kocht Wasser in den Bergen früher?",
    ),
    (
        "¿Cuáles son los síntomas de la gripe?",
        "¿Qué señales indican que alguien tiene gripe?",
        "¿Cuáles son los síntomas de la diabetes?",
    ),
    (
        "Quel est le meilleur moment pour visiter le Japon ?",
        "À quelle période vaut-il mieux partir au Japon ?",
        "Quel est le plat le plus connu du Japon ?",
    ),
    (
        "電車で空港まで行くにはどうすればいいですか?",
        "空港へ電車で行く方法を教えてください。",
        "空港で両替するにはどうすればいいですか?",
    ),
    (
        "Как быстро выучить иностранный язык?",
        "Каким образом можно освоить иностранный язык за короткое время?",
        "Как быстро научиться плавать?",
    ),
]
