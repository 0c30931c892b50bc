"""Sixty made-up remarks on films, half warm and half cold, and of uneven length."""

SENTENCES = """\
A delight.
I loved every minute.
The cast is superb.
Funny, warm and wise.
What a lovely surprise this was.
The ending moved me to tears of joy.
A small film with an enormous heart.
The music lifts every scene that it touches.
I left the cinema grinning like a child.
Her performance is the best of the year.
The dialogue sparkles from the first line to the last.
It is rare to see a sequel this inventive.
Beautifully shot, and just as beautifully told.
The two leads are wonderful together.
My whole family enjoyed it, even my grandfather.
A clever plot that rewards your attention.
Three hours flew past, and I wanted more.
The animation is gorgeous.
An honest and tender portrait of a friendship.
The director handles a hard subject with real grace.
Every joke lands.
I have seen it twice, and it was even better the second time.
A thrilling chase through the harbour crowns an excellent story.
The villain is deliciously good fun.
It restored my faith in musicals.
Sharp writing and confident acting make this a winner.
You will be humming the songs happily for a week.
A gentle comedy that earns its laughs and its happy ending.
Simply magnificent.
The young actors bring great charm to a fresh and generous script.
A bore.
I hated every minute.
The cast looks embarrassed.
Loud, long and stupid.
What a waste of an evening.
The ending makes no sense at all.
A huge budget spent on a feeble idea.
The music ruins every scene that it touches.
I left the cinema with a headache.
His performance is the worst of the year.
The dialogue is wooden from the first line to the last.
It is depressing to see a sequel this lazy.
Badly lit, and just as badly edited.
The two leads have no chemistry.
My whole family fell asleep, even the dog.
A muddled plot that insults your intelligence.
Ninety minutes crawled past, and I wanted my money back.
The animation is ugly.
A shallow and smug portrait of some tiresome people.
The director fumbles a promising subject.
Every joke falls flat.
I gave it a second chance, and it was even worse than I remembered.
An endless chase through a car park drags down a weak story.
The villain is dull and forgettable.
It put me off musicals for good.
Sloppy writing and stiff acting make this a chore.
You will have forgotten the dreary songs before the credits end.
A sour comedy that fails to raise a single laugh.
Simply dreadful.
The young actors are stranded in a stale and cynical script.
""".splitlines()
