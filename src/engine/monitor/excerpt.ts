/** Users' text, cut to size. What is cut is copied, since a slice would keep the whole alive. */
export function excerpt(text: string, mostCharacters = 400): string {
  return text.length > mostCharacters ? `${Buffer.from(text.slice(0, mostCharacters)).toString()}...` : text;
}
